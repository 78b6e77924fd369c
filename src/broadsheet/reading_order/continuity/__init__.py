"""Features and models, shared by ordering and linking, that score whether one text continues in another."""
