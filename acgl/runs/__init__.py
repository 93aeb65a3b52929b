"""A run's folder: its files, its record, and how it comes to be there."""
