"""What a column's name says of it."""

import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def words(name: str) -> list[str]:
    """In lower case, however they are joined: `GPSLat_2` has "gps" and "lat"."""
    return [word.lower() for word in _WORD.findall(name)]


def is_latitude(name: str) -> bool:
    return not {"lat", "latitude"}.isdisjoint(words(name))


def is_longitude(name: str) -> bool:
    return not {"lng", "lon", "long", "longitude"}.isdisjoint(words(name))
