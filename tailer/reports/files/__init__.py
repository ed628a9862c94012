"""Report what Claude did to a file, and get the file back."""
