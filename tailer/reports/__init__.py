"""Read the database and return plain data. The command line, the web page and the MCP server all use these reports.

Each topic has a folder. Where several modules share its types, they are in its `rows.py`. A row is a `TypedDict`, so
mypy checks its keys, and it is printed as JSON as it is.
"""
