"""Results as documents and charts, and the renderers that write them out."""
