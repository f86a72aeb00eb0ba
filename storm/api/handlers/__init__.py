"""One module per resource; ``storm.api.routing`` maps URLs to them."""
