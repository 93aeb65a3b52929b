"""The CPU stage: graphs in, node centralities out."""
