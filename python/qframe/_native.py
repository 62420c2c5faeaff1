"""The place of the Rust extension among the layers. Python prefers the built extension to this."""

raise ImportError("qframe's Rust extension is not built; in the clone, run: pip install .")
