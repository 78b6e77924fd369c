"""Train the built-in layout network."""
