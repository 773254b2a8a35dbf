"""The public functions and their results, one file per command."""
