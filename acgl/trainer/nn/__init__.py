"""The neural network and its parts."""
