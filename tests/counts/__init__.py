"""A kind of model from outside the package, to show that one folder and one line are enough."""
