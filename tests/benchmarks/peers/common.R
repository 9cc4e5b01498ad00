# What the R peers share. Answers are printed with base R, so that no peer pays for loading a JSON package.
args <- commandArgs(trailingOnly = TRUE)
threads <- as.integer(Sys.getenv("BENCH_THREADS", "2"))

read_fast <- function(path, columns = ".") {
  if (endsWith(path, ".parquet")) {
    arrow::set_cpu_count(threads)
    return(arrow::read_parquet(path))
  }
  data.table::setDTthreads(threads)
  data.table::fread(path, select = if (!"." %in% columns) unique(columns), showProgress = FALSE)
}

say <- function(names, values) cat(sprintf("%s\t%.17g\n", names, as.double(values)), sep = "")

say_coefficients <- function(table, prefix = "") {
  say(paste0(prefix, "estimate ", rownames(table)), table[, 1])
  say(paste0(prefix, "std_error ", rownames(table)), table[, 2])
}
