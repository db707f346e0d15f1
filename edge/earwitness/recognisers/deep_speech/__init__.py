"""Our streaming Deep Speech."""
