# step.R DATA
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

data <- read_fast(args[1])
say_coefficients(coef(summary(step(lm(y ~ ., data), direction = "both", trace = 0))))
