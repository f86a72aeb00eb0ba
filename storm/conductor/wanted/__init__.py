"""What the boxes and the gateway host should be told. Pure functions.

``lineup`` decides which box is to run which services, and ``changes`` when
the chain goes over to that. ``tasks`` decides what is to be done with each
volume, and ``relays`` and ``monitors`` put that in one box's terms.
``copies`` says how a volume's copies stand, and ``roster`` which are needed.
``orders`` says which box is told what just now, and ``paths`` what the gateway
host is.
"""
