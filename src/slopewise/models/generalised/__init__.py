"""Yes or no, counts, positive amounts and classes, by maximum likelihood."""
