"""The demo model's rules for the research agents."""

from graphs.demo.rules import Reply, propose, report
from graphs.turn import Turn


def reply(turn: Turn) -> Reply | None:
    if turn.results:
        return report(turn, turn.results)
    if turn.has(r"绘|画|图片|\b(draw|paint|picture|image)\b"):
        return propose(turn, ("openai_dalle", {"query": turn.request}))
    if turn.has(r"马拉松|搜|查|多少|谁|哪|\b(marathon|search|look up|find|who|what|when|where)\b"):
        return propose(turn, ("google_serper", {"query": turn.request}))
    return None
