"""From graphs and centralities to the numbers and batches that a model reads."""
