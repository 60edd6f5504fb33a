"""Which algorithm is better? Tests, effect sizes and planning for a table of runs."""
