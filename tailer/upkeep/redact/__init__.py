"""Remove strings for good. `dry_run.py` finds them and refuses unsafe ones, and `mask.py` then masks them."""
