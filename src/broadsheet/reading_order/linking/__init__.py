"""Link the parts of an article across the pages of an issue."""
