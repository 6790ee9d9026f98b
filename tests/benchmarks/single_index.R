# Times np's Klein-Spady search, and predicts at its optimum.
suppressMessages(library(np))
options(np.messages = FALSE)

request <- jsonlite::fromJSON(commandArgs(TRUE)[1])
x <- as.data.frame(lapply(request$x, as.numeric))
y <- request$y

times <- system.time(
  best <- npindexbw(xdat = x, ydat = y, method = "kleinspady", nmulti = request$starts)
)
fit <- npindex(bws = best, txdat = x, tydat = y)

cat(jsonlite::toJSON(
  list(version = as.character(packageVersion("np")), seconds = times[["elapsed"]],
       cpu_seconds = times[["user.self"]] + times[["sys.self"]], loss = best$fval,
       coefficients = best$beta, bandwidth = best$bw, probabilities = fitted(fit)),
  digits = I(17), auto_unbox = TRUE
))
