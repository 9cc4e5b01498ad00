# feols.R DATA FORMULA VCOV, where VCOV is iid, hetero or ~cluster
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

formula <- as.formula(args[2])
vcov <- if (startsWith(args[3], "~")) as.formula(args[3]) else args[3]
data <- read_fast(args[1], c(all.vars(formula), all.vars(vcov)))
fit <- fixest::feols(formula, data, vcov = vcov, nthreads = threads, notes = FALSE)
table <- fixest::coeftable(fit)
rownames(table) <- sub("^fit_", "", rownames(table))
say_coefficients(table)
say("nobs", nobs(fit))
