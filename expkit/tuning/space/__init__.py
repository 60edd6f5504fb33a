"""Parameters, and the configurations that they allow."""
