"""The `avro` library's decoder, made safe for untrusted bytes."""

import io

import avro.io


class EndlessNumber(ValueError):
    """A varint of over ten bytes. Each caller turns it into its own `Refused`."""


class Decoder(avro.io.BinaryDecoder):
    """Reads from bytes, and limits the length of a varint."""

    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))

    def read_long(self) -> int:
        zigzag = 0
        for shift in range(0, 70, 7):
            byte = self.read(1)[0]
            zigzag |= (byte & 0x7F) << shift
            if byte < 0x80:
                return (zigzag >> 1) ^ -(zigzag & 1)
        raise EndlessNumber("a number has no end")
