"""Find, read and watch the files in the transcript folders."""
