"""`tailer export`: a session as an outline, and the outline as Markdown or HTML."""
