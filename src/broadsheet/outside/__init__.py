"""Infrastructure for calls to remote models: configuration, errors, budget, cache and retries."""
