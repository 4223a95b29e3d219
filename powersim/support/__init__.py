"""What both commands need: errors, safe files, the terminal, workers and the kernel cache. Public."""
