"""What the box and the gateway host should be told. Pure functions.

``tasks`` decides what is to be done with each volume. ``orders`` puts that in
the box's terms, and ``paths`` in those of the gateway host.
"""
