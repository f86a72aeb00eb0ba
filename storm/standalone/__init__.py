"""All of StorM on one host, with no cloud around it."""
