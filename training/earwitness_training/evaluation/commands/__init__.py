"""Studies of commands decoded under a grammar."""
