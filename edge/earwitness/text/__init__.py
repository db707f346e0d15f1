"""English text: spelling, numbers and written forms."""
