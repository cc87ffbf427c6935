"""The console: an HTTP API, and a page that uses it."""
