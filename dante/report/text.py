"""Format times, numbers, names and the reasons for skipped time as people read them."""

import re
from decimal import ROUND_UP, Context

import erfa

GPS_EPOCH = 2_444_244.5
"""GPS time starts at this Julian date."""
TAI_MINUS_GPS = 19
DAY = 86_400
REASONS = {
    "no_data": "the source holds no strain",
    "cbc_cat1": "fails the detector's category 1 flag",
    "hardware_injection": "a hardware injection was made",
    "excluded": "the operator excluded its file",
    "edge": "whitening spoils the ends of a stretch",
    "short_stretch": "too short a stretch to estimate a spectrum",
    "noise_step": "the noise level steps, which whitening cannot follow",
    "nan": "the strain is not a number",
    "dropout": "the strain repeats one value, as in a gate",
    "expect_strain_scale": "the values are too large to be strain",
    "expect_strain_not_flat": "the noise floor is below any detector's",
    "expect_noise_floor_scale": "the noise floor is far too high",
    "expect_whitened_unit_variance": "whitening did not give unit variance",
}


def utc(gps: float, decimals: int = 0) -> str:
    """Format a GPS time as UTC, such as `2015-09-14 09:50:45.4`."""
    # The ufuncs, unlike their wrappers, do not warn of years past the table of leap seconds.
    day, fraction, _ = erfa.ufunc.taiutc(GPS_EPOCH, (gps + TAI_MINUS_GPS) / DAY)
    year, month, date, clock, _ = erfa.ufunc.d2dtf("UTC", decimals, day, fraction)
    whole = f"{year}-{month:02}-{date:02} {clock['h']:02}:{clock['m']:02}:{clock['s']:02}"
    return f"{whole}.{clock['f']:0{decimals}}" if decimals else whole


def figure(value: float | None) -> str:
    """Format a number with two significant digits, or with all that stand before the point."""
    if value is None:
        return "\N{EN DASH}"
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"


def bound(value: float) -> str:
    """State an upper limit, such as `< 0.0004`, rounded up to two significant digits."""
    return f"< {Context(prec=2, rounding=ROUND_UP).create_decimal(f'{value:.9g}').normalize():f}"


def percent(share: float | None) -> str:
    return figure(None) if share is None else f"{figure(100 * share)}%"


def band(low: float, high: float) -> str:
    return f"{figure(low)} to {figure(high)} Hz"


def duration(seconds: float) -> str:
    for unit, size in (("days", DAY), ("h", 3600), ("min", 60)):
        if seconds >= 3 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.3g} s"


def counted(number: int, one: str, several: str = "") -> str:
    return f"{number:,} {one if number == 1 else several or one + 's'}"


def file_stem(name: str) -> str:
    """Make a name safe for a file and a link. Different names stay different."""
    return re.sub(r"[^A-Za-z0-9.-]|^\.", lambda found: f"_{ord(found[0]):x}_", name)
