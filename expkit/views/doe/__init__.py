"""The designer, and the view of a response surface."""
