"""Define how long the API keeps a prompt in its cache. A request chooses one of the two."""

SHORT_CACHE_SECONDS = 300
LONG_CACHE_SECONDS = 3600
