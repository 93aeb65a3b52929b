"""The options: how a user says what to read and what to train."""
