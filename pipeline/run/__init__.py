"""Wires the stages into a run, live or recorded, and writes what it finds."""
