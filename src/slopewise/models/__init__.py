"""The models: least squares, descent, neighbours, correlation."""
