"""`fit`, `load` and the one `Fit` class."""
