"""The rules that turn many parsed rows into one answer. They are pure functions, and never touch a database."""
