"""Worked solutions in exact fractions, and the explorer."""
