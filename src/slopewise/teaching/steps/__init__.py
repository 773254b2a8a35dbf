"""A regression, step by step."""
