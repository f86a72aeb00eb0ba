"""The panel in which events are searched."""
