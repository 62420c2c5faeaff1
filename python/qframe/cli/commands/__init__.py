"""A module with `main(options)` for each subcommand, and the steps that they call."""
