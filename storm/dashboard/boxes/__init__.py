"""The admin's panel of every project's middle-boxes."""
