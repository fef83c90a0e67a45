"""The Redis keys. Neither a prefix nor an encoded name holds a colon, so no two can collide."""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

Kind = Literal["agent", "tenant"]
"""What a stage's partitions hold."""
KINDS: tuple[Kind, ...] = ("agent", "tenant")


def path(*names: str) -> str:
    """A tenant, or a tenant and its agent, as the end of a key or the field of an index."""
    return ":".join(quote(name, safe="") for name in names)


@dataclass(frozen=True)
class Keys:
    prefix: str

    def card(self, kind: Kind, *names: str) -> str:
        return f"{self.prefix}:{kind}:{path(*names)}"

    def index(self, kind: Kind, partition: int) -> str:
        return f"{self.prefix}:index:{kind}:{partition}"

    def lease(self, kind: Kind, partition: int) -> str:
        return f"{self.prefix}:lease:{kind}:{partition}"
