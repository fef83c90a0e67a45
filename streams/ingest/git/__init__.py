"""Lifecycle signals from a git repository."""
