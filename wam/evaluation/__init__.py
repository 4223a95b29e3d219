"""Scores beside baselines, figures and the HTML report."""
