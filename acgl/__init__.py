"""Learn on whole graphs with node centralities."""
