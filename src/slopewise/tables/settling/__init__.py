"""From the evidence of all its cells to what a column holds, or to a refusal."""
