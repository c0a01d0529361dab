"""The type of a JSON object, and a hash of any JSON value."""

import hashlib
import json
from typing import Any

Json = dict[str, Any]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
