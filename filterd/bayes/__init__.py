"""Counts in, probability and clues out. Knows nothing of mail or SQL."""
