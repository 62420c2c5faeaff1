"""The contract with plugins: what they receive, return and declare, and how they are found."""
