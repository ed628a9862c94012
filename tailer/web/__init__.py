"""`tailer serve`: a Datasette plugin, behind the `web` extra.

A request passes `guard`, and then goes to a page in `routes` or to one of Datasette's own. A page reads one snapshot
through `reports` and returns data. Its template is filled once the read has ended.
"""
