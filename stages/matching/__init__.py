"""Deciding which sightings are one person."""
