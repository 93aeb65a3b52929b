"""Inputs that are made of tables."""
