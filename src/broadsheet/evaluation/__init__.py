"""Score reading order, articles, links and text against ground truth in PAGE XML."""
