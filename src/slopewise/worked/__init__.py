"""Exact step-by-step solutions, as data."""
