"""Pure translation between text and values."""
