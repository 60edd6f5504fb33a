# Writes expected.json from the four CSV files. Run in this folder: Rscript make.R
# Needs jsonlite and coin. Nothing here is random. Lower cost is better.
# A pair "A-B" always means A minus B (x = A, y = B).
options(warn = -1)  # wilcox.test warns whenever ties force the normal approximation
load_csv <- function(f) read.csv(f, stringsAsFactors = TRUE)
res <- function(h) Filter(length, list(statistic = unname(h$statistic), df = unname(h$parameter),
  p = h$p.value, estimate = unname(h$estimate), ci = as.vector(h$conf.int)))
by_pair <- function(d, f) {
  ps <- combn(levels(d$algorithm), 2, simplify = FALSE)
  setNames(lapply(ps, function(p) f(p[1], p[2])), sapply(ps, paste, collapse = "-"))
}
by_xy <- function(d, f) by_pair(d, function(a, b) f(d$cost[d$algorithm == a], d$cost[d$algorithm == b]))
from_matrix <- function(d, h) by_pair(d, function(a, b) h$p.value[b, a])
anova_rows <- function(fit) {
  t <- anova(fit)
  setNames(lapply(seq_len(nrow(t)), function(i) Filter(Negate(is.na),
    list(df = t[i, 1], ss = t[i, 2], F = t[i, 4], p = t[i, 5]))), rownames(t))
}
tukey <- function(d, fit) {  # R reports B minus A, so flip it
  t <- TukeyHSD(fit, "algorithm")$algorithm
  by_pair(d, function(a, b) { r <- unname(t[paste0(b, "-", a), ]); list(diff = -r[1], ci = -r[3:2], p = r[4]) })
}
cell_means <- function(d) tapply(d$cost, list(d$instance, d$algorithm), mean)
conover <- function(d) {  # R has no function for them
  R <- ave(d$cost, d$instance, FUN = rank); S <- tapply(R, d$algorithm, sum)
  b <- nlevels(d$instance); k <- length(S); N <- nrow(d); r <- N / (b * k); M <- k * r
  V <- sum((R - (M + 1) / 2)^2); T <- (M - 1) * sum((S - b * r * (M + 1) / 2)^2) / (r * V)
  df <- N - b - k + 1; se <- sqrt(2 * b * r * V / df * (1 - T / (b * (M - 1))))
  list(rank_sums = as.list(S), statistic = T, df = df, lsd_rank_sum = qt(0.975, df) * se,
       p_unadjusted = by_pair(d, function(a, b) 2 * pt(-abs(S[[a]] - S[[b]]) / se, df)))
}

single <- function(d) { fit <- aov(cost ~ algorithm, d); list(
  anova = anova_rows(fit), welch_anova = res(oneway.test(cost ~ algorithm, d)), tukey = tukey(d, fit),
  kruskal = res(kruskal.test(cost ~ algorithm, d)),
  t_welch = by_xy(d, function(x, y) res(t.test(x, y))),
  t_pooled = by_xy(d, function(x, y) res(t.test(x, y, var.equal = TRUE))),
  wilcox_default = by_xy(d, function(x, y) res(wilcox.test(x, y))),
  wilcox_normal = by_xy(d, function(x, y) res(wilcox.test(x, y, exact = FALSE))),
  pairwise_wilcox_holm = from_matrix(d, pairwise.wilcox.test(d$cost, d$algorithm)),
  ks_exact = by_xy(d, function(x, y) res(ks.test(x, y, exact = TRUE))),
  a12 = by_xy(d, function(x, y) mean(outer(x, y, "<") + outer(x, y, "==") / 2))) }

a <- load_csv("design_a.csv"); fa <- aov(cost ~ algorithm + instance, a)
mean_rank <- tapply(ave(a$cost, a$instance, FUN = rank), a$algorithm, mean)
k <- length(mean_rank); se_rank <- sqrt(k * (k + 1) / (6 * nlevels(a$instance)))
b <- load_csv("design_b.csv"); fb <- aov(cost ~ algorithm * instance, b)
b$rank <- ave(b$cost, b$instance, FUN = rank)
blocked <- coin::independence_test(rank ~ algorithm | instance, b, teststat = "quadratic")
m <- cell_means(b); bm <- setNames(as.data.frame(as.table(m)), c("instance", "algorithm", "cost"))
xa <- c(0.591, 1.587, 0.210, 0.158, 0.797); xb <- c(0.490, 0.315, 0.641, 1.413, 0.401)
p <- c(0.01, 0.04, 0.03, 0.005, 0.04, 0.6)
size <- function(type) power.t.test(delta = 0.5, power = 0.8, type = type, strict = TRUE, tol = 1e-12)$n

out <- list(
  r_version = paste(R.version$major, R.version$minor, sep = "."),
  single = single(load_csv("single.csv")), single_ties = single(load_csv("single_ties.csv")),
  design_a = list(anova = anova_rows(fa), tukey = tukey(a, fa), friedman = res(friedman.test(cell_means(a))),
    conover = conover(a),
    nemenyi = list(mean_ranks = as.list(mean_rank), cd = qtukey(0.95, k, Inf) / sqrt(2) * se_rank,
      p = by_pair(a, function(i, j) ptukey(sqrt(2) * abs(mean_rank[[i]] - mean_rank[[j]]) / se_rank, k, Inf, lower.tail = FALSE))),
    t_paired = by_xy(a, function(x, y) res(t.test(x, y, paired = TRUE))),
    signed_rank = by_xy(a, function(x, y) res(wilcox.test(x, y, paired = TRUE))),
    signed_rank_exact_p = by_xy(a, function(x, y) as.numeric(coin::pvalue(
      coin::wilcoxsign_test(x ~ y, distribution = "exact", zero.method = "Wilcoxon")))),
    pairwise_signed_rank_holm = from_matrix(a, pairwise.wilcox.test(a$cost, a$algorithm, paired = TRUE)),
    sign = by_xy(a, function(x, y) res(binom.test(sum(x < y), sum(x != y))))),
  design_b = list(anova = anova_rows(fb), tukey = tukey(b, fb),
    anova_on_cell_means = anova_rows(aov(cost ~ algorithm + instance, bm)),
    friedman_on_cell_means = res(friedman.test(m)),
    friedman_replicated = list(statistic = coin::statistic(blocked), p = as.numeric(coin::pvalue(blocked))),
    synchronized_exact_p = by_pair(b, function(i, j) {  # All 252 splits of the run totals
      z <- tapply(b$cost, list(b$run, b$algorithm), sum); v <- c(z[, i], z[, j])
      mean(abs(2 * combn(v, nrow(z), sum) - sum(v)) >= abs(sum(z[, i] - z[, j])) - 1e-9) }),
    conover = conover(b)),
  scalar = list(
    sign_7_of_10_greater = res(binom.test(7, 10, alternative = "greater")),
    sign_min_wins_n10_to_20 = qbinom(0.95, 10:20, 0.5) + 1,
    binom_874_of_1000_p09_less = res(binom.test(874, 1000, 0.9, "less")),
    binom_874_of_1000_p09_two_sided = res(binom.test(874, 1000, 0.9)),
    table_a1_t_pooled_less = res(t.test(xa, xb, "less", var.equal = TRUE))[c("statistic", "df", "p")],
    table_a1_permutation_less_p = mean(combn(c(xa, xb), 5, sum) <= sum(xa) + 1e-9),
    adjust = list(p = p, holm = p.adjust(p, "holm"), bonferroni = p.adjust(p, "bonferroni")),
    power = list(n_two_sample_d05 = size("two.sample"), n_paired_d05 = size("paired"),
      two_sample_n20_d05 = power.t.test(20, 0.5, strict = TRUE)$power,
      two_sample_n20_d05_r_default = power.t.test(20, 0.5)$power,
      anova_k4_n20_f025 = power.anova.test(4, 20, between.var = 0.25^2 * 4 / 3, within.var = 1)$power)))

exact <- function(x) {  # 17 significant digits, so every double survives the round trip
  if (is.list(x)) return(lapply(x, exact))
  if (!is.numeric(x)) return(x)
  s <- paste(sprintf("%.17g", x), collapse = ", ")
  structure(if (length(x) > 1) paste0("[", s, "]") else s, class = "json")
}
writeLines(jsonlite::toJSON(exact(out), auto_unbox = TRUE, json_verbatim = TRUE, pretty = TRUE), "expected.json")
