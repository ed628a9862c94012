"""Turn a file's bytes into parsed rows. Nothing here does I/O. `files.py` is the way in, and `rows.py` the result."""
