"""From a case to trajectories and modes."""
