"""Store parsed rows, and keep the materialized rows in step with them.

- A *parsed* row comes from one line, and has that line's location. `parse/` makes these rows.
- A *materialized* row is what many parsed rows come to, such as a request that five lines describe. `refresh/` works
  these rows out again for only the keys that changed.

`write.py` replaces or erases the parsed rows of byte ranges. New bytes, `reparse.py` and `forget` all go through it.
Only an upgrade and `rebuild` copy parsed rows past it, and they then refresh everything.
"""
