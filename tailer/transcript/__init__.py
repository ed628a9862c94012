"""The transcript format: from bytes to entries, and from entries to rows. No I/O."""
