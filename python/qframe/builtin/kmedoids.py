"""The kmedoids plugin."""
