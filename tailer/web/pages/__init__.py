"""Each page and each fragment is a function that takes a `PageRequest` and returns the data for its template."""
