"""Applications for a WSGI server."""
