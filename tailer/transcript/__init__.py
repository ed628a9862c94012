"""Read the transcript format: split bytes into entries, interpret them, and mask redacted strings. No I/O."""
