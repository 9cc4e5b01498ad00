# by.R DATA FORMULA COLUMN: one fit for each group
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

groups <- split(read_fast(args[1]), by = args[3])
for (label in names(groups)) {
  say_coefficients(coef(summary(lm(as.formula(args[2]), groups[[label]]))), paste0(label, " "))
}
