"""The project file: its schema, overrides, migrations and recording."""
