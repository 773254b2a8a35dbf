"""Small mergeable summaries of rows."""
