"""The gallery on disk or in Redis. The store is the truth; what the matcher holds is rebuilt from it."""
