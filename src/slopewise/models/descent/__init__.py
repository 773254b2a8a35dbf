"""A linear model fitted by gradient descent."""
