"""Bring the database up to date: with the folders (ingester.py), or with another archive (imports/).

Each of the two puts files on the backlog of a `BatchWriter` (batches.py). Its `step` does the most urgent work there
is, one batch and one transaction at a time:

    1. live files     those being written now; the least behind goes first               backlog.py
    2. the backfill   other files that are behind, the most recently written first       backlog.py, worker.py
    3. stale rows     those from other parser settings, parsed again                     derive/reparse.py

Files on disk reach the backlog in two ways (discovery.py): the watcher names them, or a rescan finds them with `stat`.
`sync` rescans once and steps until nothing is left. The daemon keeps stepping, and rescans on a timer.
The backlog is only in memory. If it is lost, a rescan fills it again.
"""
