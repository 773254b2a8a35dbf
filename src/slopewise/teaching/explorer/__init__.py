"""The explorer: one offline page on which to play with a regression."""
