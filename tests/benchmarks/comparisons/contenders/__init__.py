"""The same job on SQLite, done by each library. `python -m` runs one in a process of its own."""
