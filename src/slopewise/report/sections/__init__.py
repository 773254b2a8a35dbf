"""The parts of the report on a model with coefficients."""
