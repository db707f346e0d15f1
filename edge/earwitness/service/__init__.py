"""The listening loop, the Wyoming service, outputs and configuration."""
