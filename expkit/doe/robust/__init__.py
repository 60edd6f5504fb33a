"""Settings that do well whatever the noise factors are."""
