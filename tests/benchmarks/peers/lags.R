# lags.R DATA: y on three lags of x1, within each firm
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

data <- read_fast(args[1], c("y", "x1", "firm", "year"))
fit <- fixest::feols(y ~ l(x1, 1:3), data, panel.id = ~firm + year, vcov = "iid", nthreads = threads, notes = FALSE)
table <- fixest::coeftable(fit)
rownames(table) <- sub("^l\\(", "lag(", rownames(table))
say_coefficients(table)
say("nobs", nobs(fit))
