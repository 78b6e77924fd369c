"""Readers and writers of the file formats that hold pages and issues."""
