"""What the tests share: made-up records, and a root and a database to put them in."""
