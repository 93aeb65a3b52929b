"""What a run's held-out graphs say about new ones: how far to trust a prediction, and where it went wrong."""
