"""From samples to filter-bank energies and levels, in NumPy or with gradients."""
