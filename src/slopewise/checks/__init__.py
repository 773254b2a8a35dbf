"""Whether a fit can be believed: a file for each question."""
