"""Limits on the API's paged answers, which the gwosc client would follow without end."""

from typing import Any

import requests

from dante.gwosc.download import body

MOST_PAGES = 5000
"""For one question. O4a's files take 8 pages a detector, or 195 at the default page size."""
LARGEST_PAGE = 2**24
LARGEST_ANSWER = 2**27
"""Bytes; O4a's files take about 2 million a detector."""


class BoundedSession(requests.Session):
    """Serves one question. Raises ValueError for an answer that is past the limits."""

    def __init__(self) -> None:
        super().__init__()
        self._pages: set[object] = set()
        self._bytes = 0

    def request(self, method: Any, url: Any, *args: Any, **options: Any) -> requests.Response:
        try:
            response = super().request(method, url, *args, **{**options, "stream": True})
        except requests.Timeout as error:
            # The client would wait ten times more, before our own attempts are counted.
            raise requests.ConnectionError(error) from error
        with response:
            response._content = b"".join(body(response, LARGEST_PAGE))
        if response.ok:
            page = response.json()
            self._pages.add(url)
            self._bytes += len(response.content)
            if page["next"] in self._pages:
                raise ValueError("its pages run in a circle")
            if max(page["num_pages"], len(self._pages)) > MOST_PAGES:
                raise ValueError(f"more than {MOST_PAGES:,} pages")
            if self._bytes > LARGEST_ANSWER:
                raise ValueError(f"more than {LARGEST_ANSWER:,} bytes")
        return response
