"""Paired trials of the optimisers on the paper's task, with statistics and verdicts."""
