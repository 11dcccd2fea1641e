"""Classifying and learning: the only way in for the daemon, the commands and evaluation.

`classifier` and what it imports stay clear of SQL, so that mail workers stay small.
"""
