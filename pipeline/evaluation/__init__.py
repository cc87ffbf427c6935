"""Protocols that score a method on labelled data, with their reports and plots."""
