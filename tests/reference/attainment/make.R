# What R's eaf package finds in the run sets of ../shared/data/mo-sets. Run from the top of the checkout:
#   Rscript tests/reference/attainment/make.R
# Only counts and sums are kept, since the points themselves belong to their authors.
library(eaf)
folder <- "../shared/data/mo-sets"
files <- c("example1_dat", "ALG_1_dat.xz", "ALG_2_dat.xz", "wrots_l100w10_dat", "wrots_l10w100_dat", "tpls",
           "rest", "r15_dat", "r50_dat", "r200_dat", "n75_dat", "p75_dat", "input1.dat")
rows <- NULL
for (file in files) {
  data <- read_datasets(file.path(folder, file))
  runs <- length(unique(data[, 3]))
  all <- eafs(data[, 1:2], data[, 3])
  for (level in unique(c(1, ceiling(runs * c(1, 2, 3) / 4), runs))) {
    corners <- all[round(all[, 3] * runs / 100) == level, , drop = FALSE]
    rows <- rbind(rows, data.frame(file, runs, points = nrow(data), level, corners = nrow(corners),
                                   sum_f1 = sum(corners[, 1]), sum_f2 = sum(corners[, 2]),
                                   sum_product = sum(corners[, 1] * corners[, 2])))
  }
}
write.csv(rows, "tests/reference/attainment/surfaces.csv", row.names = FALSE)

rows <- NULL
for (pair in list(files[2:3], files[4:5], files[6:7])) {
  data <- lapply(file.path(folder, pair), read_datasets)
  runs <- length(unique(data[[1]][, 3]))
  difference <- eafdiff(data[[1]], data[[2]], intervals = runs, rectangles = FALSE)[, 3] / runs
  rows <- rbind(rows, data.frame(a = pair[1], b = pair[2], a_leads = max(difference), b_leads = -min(difference)))
}
write.csv(rows, "tests/reference/attainment/differences.csv", row.names = FALSE)
