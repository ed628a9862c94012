"""Turn records into parsed rows. Nothing here does I/O. `parser.py` is the way in."""
