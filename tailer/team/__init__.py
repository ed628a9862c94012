"""Collect a team's usage in one PostgreSQL database. This needs the extra `team`. docs/team.md says how it works.

items.py                  what is sent, and how it is split into calls
local.py                  what the client database keeps between pushes
remote.py                 what the server holds of it, and the call that changes that
plan.py                   the difference between the two
push.py                   sending the difference
admin.py, sql/            the server's schema and logins
usage.py                  the report
server.py                 the connection, and its failures
"""
