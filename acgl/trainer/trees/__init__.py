"""The model without a network: a forest on one row of features per graph."""
