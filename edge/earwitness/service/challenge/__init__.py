"""The spoken challenge: words that the device draws, says, and wants to hear repeated."""
