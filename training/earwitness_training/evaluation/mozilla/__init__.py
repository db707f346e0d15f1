"""Studies of Mozilla's model files: agreement with its own clients, and speed."""
