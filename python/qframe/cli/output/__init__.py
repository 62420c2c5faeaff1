"""The labelled table, the printed result, the report and the library's messages."""
