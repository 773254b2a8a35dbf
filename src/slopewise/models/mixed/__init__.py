"""Linear mixed models, by REML."""
