"""Coding agents' transcripts. Each program's reader drives the one model in `conversation`."""
