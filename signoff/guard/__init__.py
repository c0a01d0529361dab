"""The guard: auth handlers that run inside the server, so that they hold for every client.

In `langgraph.json`: `"auth": {"path": "signoff.guard:auth"}`.
"""

import sys
from typing import Any


def __getattr__(name: str) -> Any:
    """Nothing else is imported until the server is known to be one on which the handlers hold."""
    if name != "auth":
        raise AttributeError(name)
    if "langgraph_api" not in sys.modules:
        # Not an `Exception`: Aegra would log that, and then let everyone in.
        raise SystemExit(
            "Signoff's guard runs only in LangGraph's own server. Another passes other values to "
            'its handlers, so no rule would hold. Take "auth" out of this langgraph.json, or give '
            "it auth of your own."
        )
    from signoff.guard.handlers import auth

    return auth
