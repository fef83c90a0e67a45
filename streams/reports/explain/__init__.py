"""The explanation of an agent: each score, with the arithmetic that gives it."""
