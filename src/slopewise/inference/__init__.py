"""Tests and robust errors, for any model with coefficients."""
