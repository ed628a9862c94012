"""The SQLite file as a file: connections, locks, transactions and migrations. It knows nothing of transcripts."""
