"""All SQL. SQLite and PostgreSQL go through the same statements."""
