"""StorM's resource types, for heat-engine."""
