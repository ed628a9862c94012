"""A real Claude Code against a mock API. These run only with `--claude PATH`: see docs/contributing/testing.md."""
