"""StorM's panels in Horizon, which ``enabled`` tells it of."""
