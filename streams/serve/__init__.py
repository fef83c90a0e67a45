"""What others read of a worker: HTTP, Prometheus and Redis."""
