"""Rules about where people are: places, stays in them, and when each kind of rule holds."""
