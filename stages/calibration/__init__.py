"""Fits a calibration to a site's own footage, without labels."""
