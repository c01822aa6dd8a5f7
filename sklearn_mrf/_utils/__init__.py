"""Small helpers that every layer above the kernels shares."""
