"""The blocks of an Avro container, found and unpacked in bounded memory.

The file readers of `avro` and fastavro unpack without a limit, and stop at the first damage.
"""

import bz2
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator

import cramjam
import zstandard

from fleetpulse.schemas.avro_decoder import Decoder
from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.ingest.files.content import MAX_RECORD_BYTES

SYNC_BYTES = 16
_OVER_LIMIT = MAX_RECORD_BYTES + 1
_XZ_MEMORY = 128 * 1024 * 1024


def _snappy(data: bytes) -> bytes:
    if cramjam.snappy.decompress_raw_len(data[:-4]) > MAX_RECORD_BYTES:
        raise _too_large()
    plain = bytes(cramjam.snappy.decompress_raw(data[:-4]))
    if zlib.crc32(plain).to_bytes(4, "big") != data[-4:]:
        raise ValueError("the checksum is wrong")
    return plain


CODECS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": lambda data: zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, _OVER_LIMIT),
    "bzip2": lambda data: bz2.BZ2Decompressor().decompress(data, _OVER_LIMIT),
    "xz": lambda data: lzma.LZMADecompressor(memlimit=_XZ_MEMORY).decompress(data, _OVER_LIMIT),
    "snappy": _snappy,
    "zstandard": lambda data: zstandard.ZstdDecompressor().stream_reader(data).read(_OVER_LIMIT),
}


def blocks(chunks: Iterable[bytes], sync: bytes) -> Iterator[bytes | None]:
    """What lies between sync markers, the header first. None for a block that is too long."""
    held, dropped = bytearray(), False
    for chunk in chunks:
        searched = max(len(held) - SYNC_BYTES, 0)
        held += chunk
        while (end := held.find(sync, searched)) >= 0:
            yield None if dropped else bytes(held[:end])
            del held[: end + SYNC_BYTES]
            searched, dropped = 0, False
        if len(held) > MAX_RECORD_BYTES:
            del held[:-SYNC_BYTES]
            dropped = True
    if held:
        yield None if dropped else bytes(held)


def unpack(block: bytes | None, codec: str) -> tuple[int, bytes, bytes]:
    """The count of records, their bytes, and any block that a damaged marker left attached."""
    if block is None:
        raise _too_large()
    decoder = Decoder(block)
    count = decoder.read_long()
    data = CODECS[codec](decoder.read_bytes())
    if len(data) > MAX_RECORD_BYTES:
        raise _too_large()
    return count, data, block[decoder.reader.tell() + SYNC_BYTES :]


def _too_large() -> Refused:
    return Refused("too_large", f"it holds over {MAX_RECORD_BYTES >> 20} MiB")
