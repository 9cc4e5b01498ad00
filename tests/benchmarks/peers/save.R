# save.R DATA FORMULA MODEL
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

saveRDS(lm(as.formula(args[2]), read_fast(args[1]), model = FALSE), args[3], compress = FALSE)
