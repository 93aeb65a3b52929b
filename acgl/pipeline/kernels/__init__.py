"""The routines that compute the measures, each for a whole shard of graphs at once."""
