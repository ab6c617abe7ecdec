"""Commands and terminal output. Heavy imports stay inside the command that needs them."""
