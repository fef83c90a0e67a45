"""The worker process: the engine, the stages and HTTP, from start to stop."""
