"""What a grid is, the built-in cases, and the PSS/E readers."""
