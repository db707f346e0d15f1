"""Running models with LiteRT."""
