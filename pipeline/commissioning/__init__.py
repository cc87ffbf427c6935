"""Setting a site up: writing its settings, and finding out whether its parts will work."""
