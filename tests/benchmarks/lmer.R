# Fits each line of FOLDER/cases.tsv (file, formula) with lmerTest, and writes FOLDER/answers.json.
# Rscript lmer.R FOLDER exact|timed
suppressMessages({library(lmerTest); library(jsonlite)})
options(contrasts = c("contr.sum", "contr.poly"))
arguments <- commandArgs(TRUE)
setwd(arguments[1])
cases <- read.delim("cases.tsv", header = FALSE)
tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-11))

exact <- function(formula, data) {
  fit <- lmer(formula, data, control = tight)
  tests <- function(method) {
    table <- anova(fit, ddf = method)
    list(term = rownames(table), statistic = table$`F value`, num_df = table$NumDF, den_df = table$DenDF)
  }
  parts <- as.data.frame(VarCorr(fit))
  list(criterion = REMLcrit(fit), ml = -2 * as.numeric(logLik(lmer(formula, data, REML = FALSE, control = tight))),
       term = parts$grp, variance = parts$vcov, satterthwaite = tests("Satterthwaite"),
       `kenward-roger` = tests("Kenward-Roger"))
}
timed <- function(formula, data) {
  list(seconds = median(replicate(3, system.time(anova(lmer(formula, data)))[["elapsed"]])))
}
answers <- lapply(seq_len(nrow(cases)), function(i) {
  data <- read.csv(cases[i, 1], stringsAsFactors = TRUE)
  suppressWarnings(suppressMessages(get(arguments[2])(as.formula(cases[i, 2]), data)))
})
write_json(answers, "answers.json", digits = NA, na = "null")
