"""The `earwitness` program: one module a command."""
