"""Live runs and replays, in one process or as workers and matchers."""
