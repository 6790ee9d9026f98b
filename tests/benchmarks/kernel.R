# Times np's bandwidth search for a conditional density, and predicts at its optimum.
suppressMessages(library(np))
options(np.messages = FALSE)

request <- jsonlite::fromJSON(commandArgs(TRUE)[1])
x <- as.data.frame(lapply(request$x, function(v) if (is.logical(v)) factor(v) else as.numeric(v)))
y <- factor(request$y)

times <- system.time(
  best <- npcdensbw(xdat = x, ydat = y, bwmethod = request$method, nmulti = request$starts)
)
severe <- factor(rep(1, length(y)), levels(y))
fit <- npcdens(bws = best, txdat = x, tydat = y, exdat = x, eydat = severe)

# np maximises: the summed log-likelihood, or the negated mean least-squares criterion.
loss <- -best$fval / if (request$method == "cv.ml") length(y) else 1
cat(jsonlite::toJSON(
  list(version = as.character(packageVersion("np")), seconds = times[["elapsed"]],
       cpu_seconds = times[["user.self"]] + times[["sys.self"]], loss = loss,
       bandwidths = best$xbw, outcome_bandwidth = best$ybw, probabilities = fitted(fit)),
  digits = I(17), auto_unbox = TRUE
))
