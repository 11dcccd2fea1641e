"""How commands reach the engine: through the daemon if it runs, else in their own process."""
