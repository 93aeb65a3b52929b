"""Trained models: what they save, and how they predict and explain."""
