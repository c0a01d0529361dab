"""The demo model's rules for the forecaster."""

from graphs.demo.rules import Reply, propose, report
from graphs.turn import Turn

_CITIES = {
    "北京": "Beijing",
    "上海": "Shanghai",
    "杭州": "Hangzhou",
    "广州": "Guangzhou",
    "深圳": "Shenzhen",
}


def reply(turn: Turn) -> Reply | None:
    if not turn.results:
        if not turn.has(r"天气|下雨|气温|\b(weather|rain|forecast|temperature)"):
            return None
        named = turn.has(r"\bin ([a-z]+(?: [a-z]+)?)\W*$") or turn.has(f"({'|'.join(_CITIES)})")
        return _look_up(turn, named[1]) if named else propose(turn, ("get_user_location", {}))
    last = turn.results[-1]
    if last.status not in ("ok", "responded"):
        return _forecast(f"这次没能看“天”行事。{report(turn, [last]).text}")
    if last.call and last.call.name == "get_user_location":
        return _look_up(turn, last.text.strip())
    return _forecast("天气查到了，不“云”里“雾”里，请看实况。", weather_conditions=last.text)


def _look_up(turn: Turn, city: str) -> Reply | None:
    return propose(turn, ("get_weather_for_location", {"city": _CITIES.get(city, city)}))


def _forecast(pun: str, **more: str) -> Reply:
    return Reply("", [("Forecast", {"punny_response": pun, **more})])
