"""Turns files, transcripts, traces and git repositories into actions."""
