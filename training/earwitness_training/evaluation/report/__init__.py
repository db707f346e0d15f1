"""The HTML report on a bundle."""
