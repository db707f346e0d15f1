"""The paper's measurements, as published."""
