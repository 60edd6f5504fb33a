"""Models of runtimes: Cox's, parametric ones, Beran's kernel estimator, and heavy tails."""
