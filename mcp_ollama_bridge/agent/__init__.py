"""The loop that lets a model use tools. It knows no transport and no terminal."""
