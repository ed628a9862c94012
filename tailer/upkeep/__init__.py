"""The archive at work: restore, backup, rebuild, verify and forget."""
