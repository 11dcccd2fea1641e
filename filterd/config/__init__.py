"""Frozen settings, read once and passed explicitly. Every command imports this, so it is light."""
