# effects.R DATA FORMULA: absorbed effects, as the coefficients that their dummies would have
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

fit <- fixest::feols(as.formula(args[2]), read_fast(args[1]), nthreads = threads, fixef.tol = 1e-10)
effects <- fixest::fixef(fit, fixef.tol = 1e-10, notes = FALSE)
for (name in names(effects)) {
  effect <- effects[[name]][order(names(effects[[name]]))]
  say(paste0("estimate ", name, names(effect)[-1]), effect[-1] - effect[1])
}
