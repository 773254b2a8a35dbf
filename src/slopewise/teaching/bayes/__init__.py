"""Bayes' rule, step by step."""
