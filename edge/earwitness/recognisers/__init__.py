"""The networks that hear speech."""
