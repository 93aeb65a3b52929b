"""What cells and columns mean: numbers, labels, features and ids."""
