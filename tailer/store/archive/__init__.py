"""Store what was read: the files, their generations and their bytes. All other tables are derived from these."""
