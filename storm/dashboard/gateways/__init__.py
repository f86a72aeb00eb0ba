"""The admin's panel of the hosts that run gateways."""
