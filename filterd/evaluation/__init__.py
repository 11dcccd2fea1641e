"""Measuring accuracy: corpora, replays, measures and reports."""
