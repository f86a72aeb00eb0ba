"""The agent inside a middle-box.

It runs in small VMs beside tenant code, so it imports the standard library
only and holds no credentials but its own certificate.
"""
