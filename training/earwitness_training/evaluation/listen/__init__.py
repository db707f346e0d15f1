"""Studies of the daemon: what it hears, what it costs, and how it lasts."""
