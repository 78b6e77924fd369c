"""What a run keeps in its output directory, so that it can be resumed, exported, searched and corrected."""
