"""What runs inside cinder-volume and cinder-backup.

These modules import Cinder and ``storm.client``, and never choose between
eventlet and threads.
"""
