"""Double-double arithmetic, the kernels, elimination and distributions."""
