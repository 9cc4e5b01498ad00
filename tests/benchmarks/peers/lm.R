# lm.R DATA FORMULA READER, where READER is fread or read.csv
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

data <- if (args[3] == "fread") read_fast(args[1]) else read.csv(args[1])
fit <- summary(lm(as.formula(args[2]), data))
say_coefficients(coef(fit))
say(c("sigma", "r_squared"), c(fit$sigma, fit$r.squared))
