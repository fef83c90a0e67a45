"""What readers see of the fleet: this worker's own partitions, or everyone's by way of Redis."""
