"""The formula language: grammar, terms, and the design that turns rows into columns."""
