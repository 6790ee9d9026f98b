# Rscript irt_mirt.R RESPONSES.csv OUT.json: a two-parameter logistic fit, and each row's score.
suppressMessages(library(mirt))
paths <- commandArgs(trailingOnly = TRUE)
responses <- as.matrix(read.csv(paths[1]))
fit_seconds <- system.time(fit <- mirt(responses, 1, itemtype = "2PL", verbose = FALSE))
score_seconds <- system.time(scores <- fscores(fit, full.scores.SE = TRUE))
items <- coef(fit, simplify = TRUE)$items
jsonlite::write_json(
  list(
    fit_seconds = fit_seconds[["elapsed"]], score_seconds = score_seconds[["elapsed"]],
    discrimination = unname(items[, "a1"]), intercept = unname(items[, "d"]), theta = scores[, 1]
  ),
  paths[2], auto_unbox = TRUE, digits = 8
)
