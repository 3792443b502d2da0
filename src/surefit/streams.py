"""Writing to a stream that has no buffer."""

from typing import IO


def write_whole(stream: IO[bytes], content: bytes | memoryview) -> None:
    """One call of `write` may take only a part."""
    rest = memoryview(content)
    while rest:
        rest = rest[stream.write(rest) :]
