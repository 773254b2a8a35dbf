"""Charts, drawn with matplotlib. Import this package late: matplotlib is slow to load."""
