"""Web search, through Serper."""

from langchain.tools import tool

from graphs.tools import web
from signoff.text import has_chinese

RESULTS = 8


@tool
def google_serper(query: str) -> str:
    """Search the web with Google, for current or little-known facts."""
    language = {"gl": "cn", "hl": "zh-cn"} if has_chinese(query) else {"gl": "us", "hl": "en"}
    found = web.ask(
        "Web search",
        web.address("SERPER_BASE_URL", "https://google.serper.dev", "/search"),
        key_name="SERPER_API_KEY",
        headers={"X-API-KEY": web.key("Web search", "SERPER_API_KEY")},
        json={"q": query, "num": RESULTS, **language},
    )
    hits = [found.get("answerBox"), found.get("knowledgeGraph"), *(found.get("organic") or [])]
    parts = ("title", "answer", "snippet", "description", "link")
    lines = [" | ".join(str(hit[part]) for part in parts if hit.get(part)) for hit in hits if hit]
    return "\n".join(lines) or "The search found nothing."
