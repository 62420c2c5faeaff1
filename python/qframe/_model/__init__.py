"""A fit as plain data: the preparation of rows, the rule that labels them, and the record."""
