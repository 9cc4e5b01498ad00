# diagnose.R DATA FORMULA
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

fit <- lm(as.formula(args[2]), read_fast(args[1]))
influence <- lm.influence(fit, do.coef = FALSE)
e <- unname(residuals(fit))
say("durbin_watson", sum(diff(e)^2) / sum(e^2))
say("press", sum((e / (1 - influence$hat))^2))
say("max_leverage", max(influence$hat))
say("max_cooks_distance", max(cooks.distance(fit, influence)))
