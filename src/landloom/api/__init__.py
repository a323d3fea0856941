"""The public functions: each reads its input, calls a source, writes, and returns a result."""
