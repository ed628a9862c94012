"""Follow the database and the clients for `tail` and `alerts`. Each is a process of its own, and only reads."""
