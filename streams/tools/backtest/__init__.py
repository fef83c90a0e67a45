"""The alerts that a history would have raised, under two sets of settings."""
