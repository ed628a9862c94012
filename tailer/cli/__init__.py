"""The command line. `main.py` lists the commands, `commands/` defines them, and the other modules are what they share.

A report ends its read before it prints, since a read that waits for a pager makes the WAL grow.
"""
