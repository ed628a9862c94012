"""Manage the SQLite file: connections, locks, transactions and the guard. The tables are in `schema/`."""
