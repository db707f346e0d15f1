"""From a speech corpus to a bundle and a report, in stages that can be skipped and resumed."""
