"""Worked solutions, written out as a teacher would on the board."""
