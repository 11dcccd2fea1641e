"""From a message to the words that are kept of it, and from those to hashed tokens."""
