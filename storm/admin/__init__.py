"""What ``storm-manage`` and ``storm-status`` do for an operator."""
