"""The SQLite file as a file: connections, locks, transactions and the guard. The tables are in `schema/`."""
