"""Middleware for one's own agents. It runs on the server, and needs LangChain."""

import os

from signoff.middleware.files import file_previews
from signoff.middleware.gate import Signoff
from signoff.middleware.once import Once
from signoff.middleware.once_decorator import once
from signoff.middleware.previews import Previews, describe, shown
from signoff.reviews import Preview

__all__ = ["Once", "Preview", "Previews", "Signoff", "describe", "file_previews", "once", "shown"]

if "LANGSERVE_GRAPHS" in os.environ:  # LangGraph's own server sets it
    from signoff.guard.installation import check_rules_hold

    check_rules_hold()
