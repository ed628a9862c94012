"""Make a session ready for `claude --resume`, wherever its project is now."""
