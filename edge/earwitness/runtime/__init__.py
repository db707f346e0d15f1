"""Running models with LiteRT."""

MANIFEST = "manifest.json"  # the file that makes a folder of models a bundle
