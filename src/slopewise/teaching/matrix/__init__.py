"""Matrix problems, step by step."""
