"""Times as users type them."""

from datetime import datetime

from dante.errors import DanteError
from dante.strain.spans import ALL_TIME


def parse_time(text: str) -> float:
    """Parse GPS seconds, or a UTC date and time such as `2023-05-24 15:00`, to GPS seconds."""
    try:
        time = float(text)
    except ValueError:
        from gwpy.time import to_gps

        try:
            time = float(to_gps(datetime.fromisoformat(text.upper().removesuffix("UTC").strip())))
        except (ValueError, OverflowError) as error:
            raise DanteError(
                f"{text}: neither a GPS time nor a date such as 2023-05-24T15:00"
            ) from error
    if not ALL_TIME.start <= time <= ALL_TIME.end:
        raise DanteError(f"{text}: not a time in the GPS era")
    return time
