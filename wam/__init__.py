"""A wide-area monitor trained by particle swarms."""
