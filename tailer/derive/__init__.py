"""From archived bytes to the rows that people query.

There are two kinds of derived row:

- An *owned* row comes from one line, and says which: `version_id` and `byte_offset`. `tables.py` declares them,
  and `parser.py` makes them.
- A *settled* row is what many owned rows come to, such as a request that five lines describe. `settle/` works
  those out again for just the keys that changed.

`write.replace` is the only way in. It swaps the owned rows of a stretch of bytes for new ones, and settles the
difference. Reading new bytes, upgrading, rebuilding and forgetting differ only in the stretches that they give it.
"""
