"""Entry points: parse the configuration, wire up, and run."""
