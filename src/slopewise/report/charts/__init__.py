"""The charts of a fit. Import them late: matplotlib is slow to load."""
