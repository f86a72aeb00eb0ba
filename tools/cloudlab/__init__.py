"""The OpenStack that ``tools/lab`` runs.

Tests that run inside it may use ``layout``, ``control`` and ``shell``.
"""
