"""Search the text of the nodes. `results.py` is the way in, and `archive.py` scans the archived bytes instead.

`query` parses what was typed into `terms`. `exact` and `near` find the hits, both through `matches`, which has the SQL.
"""
