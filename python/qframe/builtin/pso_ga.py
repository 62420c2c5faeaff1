"""The pso_ga plugin."""
