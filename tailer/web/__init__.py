"""Serve the web page as a Datasette plugin. This needs the extra `web`.

A request passes through `middleware`, and then goes to a page in `routes` or to one of Datasette's own, which `formats`
and `csv_downloads` adjust. A page reads one snapshot through `reports` and returns data. Its template is filled after
the read has ended. A *fragment* is a piece of a page that the browser fetches by itself, to load it late or to keep it
current.
"""
