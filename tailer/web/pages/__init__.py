"""Each page and each part of one, as a function from a `Visit` to what its template shows."""
