"""Tells people: turns transitions into few messages, and delivers them through Apprise."""
