"""Current weather, from Open-Meteo."""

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
    # A village of the same name can rank first, so take the largest, and say which it was.
    place = max(places, key=lambda place: place.get("population") or 0)
    where = ", ".join(dict.fromkeys(filter(None, map(place.get, ("name", "admin1", "country")))))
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
            return f"{where}: {sky}, {heat} °C, wind {wind} km/h. Weather data by Open-Meteo.com."
    raise ToolException(f"Open-Meteo has no current weather for {where}.")
