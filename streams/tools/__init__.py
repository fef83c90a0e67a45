"""Tools for trying, tuning and checking an installation."""
