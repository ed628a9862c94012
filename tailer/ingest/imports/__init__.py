"""Add the files of another archive to this one. `importing.py` is the way in."""
