"""Turn data into text for the command line and the web page. Nothing here reads the database."""
