"""Store parsed rows, and keep the materialized rows in step with them.

- A *parsed* row comes from one line, and has that line's location. `parse/` makes these rows.
- A *materialized* row is computed from many parsed rows, such as a request that five lines describe. `refresh/`
  computes these rows again for only the keys that changed.

`write.py` replaces or erases the parsed rows of byte ranges. New bytes, `reparse.py` and `forget` all go through it.
Only an upgrade and `rebuild` bypass it. They copy parsed rows, and then refresh everything.
"""
