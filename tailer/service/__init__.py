"""Run the daemon under the system's service manager. `systemd.py` and `launchd.py` have the same five functions."""
