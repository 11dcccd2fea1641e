"""A spam-filtering SMTP proxy that learns from each correction at once."""
