"""The steering agent: gateways, and the flows between them."""
