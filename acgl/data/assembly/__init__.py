"""The last step of every reader: from graphs as an input lists them to a GraphSet."""
