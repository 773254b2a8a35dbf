"""A folder for each kind of model."""
