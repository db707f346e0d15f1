"""Where verdicts go: standard output, MQTT, a program, the audit log and metrics."""
