# Usage: Rscript rpart.R TABLE.csv METHOD RESULTS.csv COST [rpart.control arguments]
# The table has the target `y`, and `fold`: each fold is held out in turn, and fold 0 never is.
# Unless COST is 0, it is that of missing the rarer of two classes, where a false alarm costs 1.
library(rpart)
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1], stringsAsFactors = TRUE, na.strings = "")
method <- arguments[2]
limits <- eval(parse(text = paste0("list(", paste(arguments[-(1:4)], collapse = ","), ")")))
control <- do.call(rpart.control, c(list(cp = 0, xval = 10, maxcompete = 0), limits))
folds <- table$fold
table$fold <- NULL

cost <- as.numeric(arguments[4])
if (method == "class") {
  costs <- 1 - diag(nlevels(table$y))
  rare <- which.min(tabulate(table$y))
  if (cost > 0) costs[rare, -rare] <- cost
}

set.seed(0)
results <- NULL
for (fold in setdiff(unique(folds), 0)) {
  training <- table[folds != fold, ]
  held_out <- table[folds == fold, ]
  seconds <- system.time({
    tree <- if (cost > 0) {
      rpart(y ~ ., training, method = method, control = control, parms = list(loss = costs), x = TRUE)
    } else {
      rpart(y ~ ., training, method = method, control = control)
    }
    sizes <- tree$cptable
    if (cost > 0 && nrow(sizes) > 1) {
      # rpart's own xerror does not follow the loss matrix, so its folds' answers are scored here.
      answers <- xpred.rpart(tree, xval = 10)
      losses <- matrix(costs[cbind(as.integer(training$y), c(answers))], nrow(training))
      sizes[, "xerror"] <- colMeans(losses)
      sizes[, "xstd"] <- apply(losses, 2, sd) / sqrt(nrow(training))
    }
    best <- which.min(sizes[, "xerror"])
    chosen <- which(sizes[, "xerror"] <= sizes[best, "xerror"] + sizes[best, "xstd"])[1]
    tree <- prune(tree, cp = sizes[chosen, "CP"] * (1 + 1e-9))
  })[["elapsed"]]
  loss <- if (method == "class") {
    mean(costs[cbind(held_out$y, predict(tree, held_out, type = "class"))])
  } else {
    mean((predict(tree, held_out) - held_out$y)^2)
  }
  results <- rbind(results, data.frame(fold, loss, leaves = sum(tree$frame$var == "<leaf>"), seconds))
}
write.csv(results, arguments[3], row.names = FALSE)
