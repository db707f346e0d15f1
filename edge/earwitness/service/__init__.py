"""A session and a publisher, the two transports over them, and their configuration."""
