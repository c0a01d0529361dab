"""Sign-in. `signoff.guard:auth` only says who the caller is: the gate in `server/` does the rest.

In `langgraph.json`: `"auth": {"path": "signoff.guard:auth"}`.
"""

import sys
from typing import Any


def __getattr__(name: str) -> Any:
    """Import `auth` lazily, once the server is known to be one in which the gate works."""
    if name != "auth":
        raise AttributeError(name)
    if "langgraph_api" not in sys.modules:
        # Not an `Exception`: Aegra would log that, and then let everyone in.
        raise SystemExit(
            "Signoff's guard runs only in LangGraph's own server. In another, no rule would hold. "
            'Take "auth" out of this langgraph.json, and put `signoff gateway` before the server.'
        )
    from signoff.guard import installation
    from signoff.guard.authentication import auth

    installation.check_app()
    return auth
