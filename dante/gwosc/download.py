"""One attempt at one download."""

from collections.abc import Generator, Iterator

import requests

from dante.gwosc.retries import BadAnswer

CHUNK_BYTES = 2**18


def download(url: str, largest: int, stall: float) -> Generator[bytes, None, None]:
    """The body in chunks, refused if it is a web page or has more than `largest` bytes.

    `stall` seconds of silence, or a body shorter than announced, raise an error of requests.
    """
    with requests.get(url, stream=True, timeout=stall) as response:
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise BadAnswer("the server sent an HTML page in its place")
        yield from body(response, largest)


def body(response: requests.Response, largest: int) -> Iterator[bytes]:
    """A streamed response's chunks, until they pass `largest` bytes."""
    received = 0
    for chunk in response.iter_content(CHUNK_BYTES):
        received += len(chunk)
        if received > largest:
            raise BadAnswer(f"the server sent more than the {largest:,} bytes that it can have")
        yield chunk
