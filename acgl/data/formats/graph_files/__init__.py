"""Folders with a graph in each file."""
