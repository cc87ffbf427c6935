"""The algorithms: arrays and records in, arrays and records out."""
