"""The world, turned into actions: files, transcripts, traces and git repositories."""
