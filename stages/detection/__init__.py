"""Finding people: the detectors, and the choice of where and when to run them."""
