"""A fit for each group of rows, by any kind of model."""
