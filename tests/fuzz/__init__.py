"""A seeded mutation fuzzer for the decoders and readers: `python -m tests.fuzz --seconds 60`."""
