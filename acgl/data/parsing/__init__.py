"""From bytes to tables of raw cells, for every format."""
