"""Erase whole sessions, for one of two reasons.

    by name    This must be gone. The session stays out until `undo.py` lets it in.    store/archive/forgotten.py
    by age     Make room. This is called pruning. The session can come back.           store/archive/pruned.py

`plan.py` decides what goes, and only reads. It asks `age.py` what is old, and `copies.py` who else has the text.
`disk.py` tells both what is not read yet. `erase.py` then carries the plan out.
"""
