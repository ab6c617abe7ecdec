"""The task suite behind `eval`."""
