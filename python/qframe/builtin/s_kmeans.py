"""The s_kmeans plugin."""
