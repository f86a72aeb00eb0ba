"""The compute, network, volume and key drivers of standalone mode."""
