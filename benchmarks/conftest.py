"""Times qframe and its peers side by side."""
