"""Current weather, from Open-Meteo."""

import unicodedata
from typing import Any

from langchain.tools import ToolException, tool

from graphs.tools import web
from signoff.text import has_chinese

# The WMO weather codes, each range by its last code.
_SKIES = {
    0: "clear",
    2: "partly cloudy",
    3: "overcast",
    48: "fog",
    57: "drizzle",
    67: "rain",
    77: "snow",
    82: "rain showers",
    86: "snow showers",
    99: "thunderstorm",
}
_CURRENT = "temperature_2m,weather_code,wind_speed_10m"


@tool
def get_weather_for_location(city: str) -> str:
    """Get the current weather in a city. Its English name finds it best."""
    language = "zh" if has_chinese(city) else "en"
    places = web.ask(
        "Open-Meteo",
        web.address(
            "OPEN_METEO_GEOCODING_BASE_URL", "https://geocoding-api.open-meteo.com", "/v1/search"
        ),
        params={"name": city.strip(), "count": 10, "language": language},
    ).get("results")
    if not places:
        raise ToolException(f"Open-Meteo knows no place called {city!r}.")
    # The search is fuzzy, and a village of the same name can rank first.
    places.sort(key=lambda place: -(place.get("population") or 0))
    largest = places[0]
    place = next(
        (each for each in places if _normalize_name(each["name"]) == _normalize_name(city)), largest
    )
    where = _full_name(place)
    other = (
        "" if place is largest else f" The search also found a larger place: {_full_name(largest)}."
    )
    answer = web.ask(
        "Open-Meteo",
        web.address("OPEN_METEO_BASE_URL", "https://api.open-meteo.com", "/v1/forecast"),
        params={
            "latitude": place["latitude"],
            "longitude": place["longitude"],
            "current": _CURRENT,
        },
    )
    match answer.get("current"):
        case {
            "temperature_2m": float() | int() as heat,
            "weather_code": int(code),
            "wind_speed_10m": float() | int() as wind,
        }:
            sky = next((words for last, words in _SKIES.items() if code <= last), f"code {code}")
            weather = f"{sky}, {heat} °C, wind {wind} km/h"
            return f"{where}: {weather}. Weather data by Open-Meteo.com.{other}"
    raise ToolException(f"Open-Meteo has no current weather for {where}.")


def _normalize_name(name: str) -> str:
    """A place's name without its region, accents, punctuation, or the 市 of a Chinese city."""
    letters = unicodedata.normalize("NFKD", name).casefold().partition(",")[0]
    return "".join(filter(str.isalnum, letters)).removesuffix("市")


def _full_name(place: dict[str, Any]) -> str:
    return ", ".join(dict.fromkeys(filter(None, map(place.get, ("name", "admin1", "country")))))
