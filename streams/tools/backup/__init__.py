"""A copy of one prefix's state in a file, and the way back into another prefix."""
