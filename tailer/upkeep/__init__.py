"""The archive at work: restore, backup, rebuild, verify, forget and redact."""
