"""`tailer secrets`: likely keys in the archive. It needs the extra `secrets`."""
