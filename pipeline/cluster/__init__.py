"""Workers and matchers on many machines, with Redis between them."""
