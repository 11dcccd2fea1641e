"""`serve`: one process that owns the database, and workers that carry the mail."""
