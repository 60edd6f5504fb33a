"""The tests that comparisons use, on arrays of costs."""
