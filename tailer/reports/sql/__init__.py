"""Run a user's own SQL, and describe the views that it can read."""
