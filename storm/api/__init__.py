"""The REST API. It checks and records what is wanted, and builds nothing."""
