# lasso.R DATA. Its folds are not lmfit's, so it gives only the R², which barely changes near the best lambda.
source(file.path(Sys.getenv("BENCH_PEERS"), "common.R"))

data <- read_fast(args[1])
set.seed(1)
found <- glmnet::cv.glmnet(as.matrix(data[, -1]), data$y, nfolds = 10)
say("r_squared", found$glmnet.fit$dev.ratio[found$index[1]])
