"""From measured responses back to x."""
