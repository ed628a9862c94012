"""A team's usage in one PostgreSQL. This needs the extra `team`; docs/team.md says how it works.

items.py, exclusions.py   what travels
memory.py                 what the local file keeps between pushes
remote.py                 what the server holds of it, and the call that changes that
plan.py, calls.py         the difference, and the calls that carry it
push.py                   sending them
admin.py, sql/            the server's schema and logins
usage.py                  the report
server.py                 the connection, and its failures
"""
