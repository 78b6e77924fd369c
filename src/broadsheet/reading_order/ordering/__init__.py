"""The methods that put the regions of one page in reading order."""
