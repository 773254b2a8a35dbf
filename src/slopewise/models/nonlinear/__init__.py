"""Nonlinear least squares: the user's own equation, or a named curve."""
