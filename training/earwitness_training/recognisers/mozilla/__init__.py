"""The `mozilla` preset, and its way into and out of Mozilla's file format."""
