"""One trial, and many at once."""
