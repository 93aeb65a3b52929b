"""The centrality cache: Parquet files of node values, keyed by graph structure. docs/cache.md has the format."""
