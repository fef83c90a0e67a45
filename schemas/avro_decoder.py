"""The `avro` library's decoder, made safe for bytes from anywhere."""

import io

import avro.io


class EndlessNumber(ValueError):
    """Not `Refused`, since a record and a block of a file each word that in their own way."""


class Decoder(avro.io.BinaryDecoder):
    """Reads from bytes, and gives up on a number that has no end."""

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
