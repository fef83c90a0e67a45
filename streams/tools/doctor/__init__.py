"""Checks of an installation, none of which changes it."""
