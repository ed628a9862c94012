"""The archive at work: restore, rebuild, verify and forget."""
