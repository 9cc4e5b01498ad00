# augment.R DATA FORMULA OUTPUT
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

data <- read_fast(args[1])
fit <- lm(as.formula(args[2]), data)
# Computed once: each of the functions below would otherwise do it again.
influence <- lm.influence(fit, do.coef = FALSE)
data[, `:=`(
  fitted = fitted(fit),
  residual = residuals(fit),
  leverage = influence$hat,
  std_residual = rstandard(fit, influence),
  stud_residual = rstudent(fit, influence),
  cooks_distance = cooks.distance(fit, influence),
  dffits = dffits(fit, influence)
)]
data.table::fwrite(data, args[3], showProgress = FALSE)
