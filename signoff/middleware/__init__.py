"""Middleware for one's own agents. It runs on the server, and needs LangChain."""

from signoff.middleware.once import Once
from signoff.middleware.previews import Previews, describe, shown
from signoff.reviews import Preview

__all__ = ["Once", "Preview", "Previews", "describe", "shown"]
