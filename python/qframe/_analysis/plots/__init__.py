"""The plot of the clusters, and what other plots share. Matplotlib is imported only to draw."""
