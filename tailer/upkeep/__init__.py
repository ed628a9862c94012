"""Maintain the database: restore, backup, rebuild, verify, forget and redact."""
