"""Find likely secrets for `tailer secrets` and `tailer export`. This needs the extra `secrets`."""
