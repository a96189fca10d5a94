"""Search where each side's own value matters: absolute error, Poisson deviance and monotonic bounds."""
