"""Fitted distributions, Cox's model and the accelerated failure time model."""
