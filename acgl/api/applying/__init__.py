"""The workflows that apply a saved run to new graphs."""
