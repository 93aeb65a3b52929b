"""Datasets as flat arrays: readers, downloads and the Parquet cache."""
