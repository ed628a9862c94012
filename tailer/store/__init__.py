"""The SQLite file. The catalog and the archive are the truth; every other table is derived."""
