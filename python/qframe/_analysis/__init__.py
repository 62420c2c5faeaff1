"""What is made from the record of a fit: summaries, plots and files. Imported on first use."""
