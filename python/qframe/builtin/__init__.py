"""The plugins that ship with qframe. Each module is an entry point, like any other plugin."""
