"""Scorecards and events as text for people."""
