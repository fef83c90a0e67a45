"""Quick compression, for what is kept in memory and seldom read. Only for the event loop."""

from zstandard import ZstdCompressor, ZstdDecompressor

_compress = ZstdCompressor(level=1).compress
decompressed = ZstdDecompressor().decompress


def compressed(data: bytes) -> bytes:
    # A copy, since zstandard's result keeps the memory of the whole input.
    return bytes(memoryview(_compress(data)))
