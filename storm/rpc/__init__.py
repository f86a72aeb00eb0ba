"""Versioned oslo.messaging clients and endpoints; no business rules."""
