"""The data_mass plugin."""
