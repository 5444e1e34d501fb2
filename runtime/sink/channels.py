"""Channels: what tasks wait on and signal. Their behaviour is in `runtime.device.channels`."""

from msgspec import Struct

# The kind of channel by which one stream starts another. Its key is the stream that is started.
START = "stream"


class Channel(Struct, frozen=True, gc=False):
    """An event, a queue or a stream's start."""

    kind: str
    key: int | str
    # For a channel with a second condition to wait for, such as room in a queue.
    side: str = ""

    @property
    def whole(self) -> "Channel":
        return Channel(self.kind, self.key) if self.side else self

    def __str__(self) -> str:
        return f"{self.kind} {self.key!r}"
