"""List and look up sessions, and read the conversation of one."""
