"""irace's scenario and parameter files. No R code is run."""
