"""A run's life, and conversations."""
