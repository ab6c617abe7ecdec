"""Settings: their shape, their sources and their variables."""
