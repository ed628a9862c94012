"""The backup folder on disk: a second copy of the archive in plain files, which several machines can share.

    DIR/laptop@3fa9c2d1/projects/<folder>/<session>.jsonl.zst    a copy: one generation of one file
                        tasks/..., plans/..., file-history/...
                        erased.json                              what was forgotten and redacted
                        config.toml

Each copy describes itself, so files may arrive in any order. `labels.py` has that format, `names.py` says where a copy
belongs, `folder.py` does the I/O, and `view.py` knows whose files are whose. `tailer.ingest.exchange` keeps the folder
and the database in step.
"""
