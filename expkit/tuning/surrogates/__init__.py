"""Models of the cost, and the points that they favour."""
