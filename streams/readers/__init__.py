"""Readers that turn files into actions."""
