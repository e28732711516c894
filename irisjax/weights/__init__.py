"""Finding, converting and storing parameters."""
