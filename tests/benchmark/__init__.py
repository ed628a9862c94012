"""`python -m tests.benchmark --help`. Linux only: it reads /proc."""
