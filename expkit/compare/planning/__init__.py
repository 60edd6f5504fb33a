"""Power, sample size, severity, and the split of a budget."""
