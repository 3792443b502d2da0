# Prints the values in test_against_mgcv.py, for the rows of wavy.wavy() in the CSV file that is named.
library(mgcv)
rows <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
along <- data.frame(x = min(rows$x) + c(1, 3, 5, 7, 9) / 10 * diff(range(rows$x)), z = 0, group = "a")
families <- list(linear = gaussian(), logistic = binomial(), poisson = poisson(), gamma = Gamma("log"))
show <- function(...) cat(paste0("[", paste(signif(c(...), 5), collapse = ", "), "],\n"))
for (name in names(families)) {
  cat(name, "\n")
  fit <- gam(reformulate(c("z", "s(group, bs = 're')"), name), families[[name]], rows, method = "REML")
  show(summary(fit)$edf, summary(fit)$p.table["z", 1:2])
  fit <- update(fit, . ~ . + s(x, k = 12))
  show(rev(summary(fit)$edf), summary(fit)$p.table["z", 1:2])
  curve <- predict(fit, along, type = "terms", se.fit = TRUE)
  show(curve$fit[, "s(x)"])
  show(curve$se.fit[, "s(x)"])
}
