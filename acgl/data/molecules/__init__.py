"""Molecules as graphs, through RDKit."""
