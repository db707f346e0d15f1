"""`earwitness serve`: speech-to-text over the Wyoming protocol."""
