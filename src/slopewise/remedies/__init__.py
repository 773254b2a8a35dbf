"""What would mend a fit that fails its checks."""
