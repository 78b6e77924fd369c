"""Order the regions of a page, group them into items, and link articles across pages."""
