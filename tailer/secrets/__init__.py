"""Find likely secrets in the archive, for `tailer secrets`. This needs the extra `secrets`."""
