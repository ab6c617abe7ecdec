"""The Ollama client and the choice of model and host."""
