"""What is predicted, on which graphs it is tested, and how it is scored."""
