"""Response surface methodology: polynomial models, their checks and their optima."""
