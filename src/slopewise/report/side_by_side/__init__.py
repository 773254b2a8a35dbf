"""Several models in one table, as a journal prints them."""
