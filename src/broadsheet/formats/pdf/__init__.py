"""Write an issue as a tagged PDF: each scan without loss, under invisible text in reading order."""
