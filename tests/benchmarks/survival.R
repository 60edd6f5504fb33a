# Prints the seconds of survfit plus survdiff on a file of runs, and the statistic: Rscript survival.R FILE
library(survival)
runs <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
seconds <- median(replicate(3, system.time({
  survfit(Surv(time, solved) ~ algorithm, runs, conf.type = "log-log")
  test <<- survdiff(Surv(time, solved) ~ algorithm + strata(instance), runs)
})[["elapsed"]]))
cat(seconds, format(test$chisq, digits = 15))
