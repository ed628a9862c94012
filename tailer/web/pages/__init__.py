"""Each page and each part of one, as a function from a `PageRequest` to what its template shows."""
