"""The transcript folders: what is in them, reading it, and hearing when it changes."""
