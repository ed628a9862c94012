"""Read-only questions, answered as plain data."""
