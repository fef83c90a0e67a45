"""Which partition a key belongs on."""

from kafka.partitioner.default import murmur2


def partition_for(key: bytes, partitions: int) -> int:
    """Choose as Java's producer does. librdkafka's default differs, unless set to `murmur2`."""
    digest: int = murmur2(key)
    return (digest & 0x7FFF_FFFF) % partitions
