"""Reading order decided by a language model on an OpenAI-compatible server."""
