"""Labelled data on disk: layouts in, samples out."""
