# subsets.R DATA: the subset with the least BIC
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

data <- read_fast(args[1])
found <- leaps::regsubsets(as.matrix(data[, -1]), data$y, nvmax = ncol(data) - 1)
estimates <- coef(found, which.min(summary(found)$bic))
say(paste("estimate", names(estimates)), estimates)
