"""What crosses a boundary: typed records, Avro schemas, codecs and settings."""
