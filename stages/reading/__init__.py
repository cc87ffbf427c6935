"""Readers: recordings and live cameras in, timed frames out."""
