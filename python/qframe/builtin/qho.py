"""The qho plugin."""
