"""Bring the store up to date with the folders: what to read, in what order, and how."""
