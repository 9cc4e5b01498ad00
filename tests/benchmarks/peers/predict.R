# predict.R MODEL DATA OUTPUT
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

data <- read_fast(args[2])
data.table::set(data, j = "predicted", value = unname(predict(readRDS(args[1]), data)))
data.table::fwrite(data, args[3], showProgress = FALSE)
