"""Files only: finding, cutting and decoding them. Knows no statistics."""
