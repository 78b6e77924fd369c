"""Group the ordered regions of a page into items: articles, advertisements, pictures and page furniture."""
