"""What the charts of a linear model draw, gathered in two folds of bounded memory."""
