"""How well models predict rows that they were not fitted to."""
