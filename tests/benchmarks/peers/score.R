# score.R MODEL DATA
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

data <- read_fast(args[2])
e <- data$y - predict(readRDS(args[1]), data)
say(c("nobs", "rmse", "mae", "bias"), c(length(e), sqrt(mean(e^2)), mean(abs(e)), mean(e)))
say("r_squared", 1 - sum(e^2) / sum((data$y - mean(data$y))^2))
