"""The directory to name in ``plugin_dirs`` of ``heat.conf``."""
