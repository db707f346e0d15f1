"""Training the hardened listener."""
