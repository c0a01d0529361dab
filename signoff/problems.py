"""Our errors as `application/problem+json` (RFC 9457), and back."""

import re
from datetime import datetime
from typing import Any

from signoff import errors, translatable
from signoff.errors import SignoffError, Stale

MEDIA_TYPE = "application/problem+json"
_KINDS: dict[str, type[SignoffError]] = {
    "urn:signoff:" + re.sub("(?<=.)([A-Z])", r"-\1", name).lower(): kind
    for name, kind in vars(errors).items()
    if isinstance(kind, type) and issubclass(kind, SignoffError)
}
_TYPES = {kind: name for name, kind in _KINDS.items()}


def dump(error: SignoffError) -> dict[str, Any]:
    kind = next(each for each in type(error).__mro__ if each in _TYPES)
    problem = {
        "type": _TYPES[kind],
        "title": str(kind.__doc__).partition("\n")[0],
        "status": error.status,
        "code": error.code,
        "detail": str(error),
        "wording": translatable.dump(str(error)),
    }
    if isinstance(error, Stale):
        problem |= error.details | {"at": error.at and error.at.isoformat()}
    return problem


def load(problem: Any) -> SignoffError | None:
    """Rebuild the error from a problem document. None if it is not one of Signoff's."""
    if not isinstance(problem, dict) or not (kind := _KINDS.get(str(problem.get("type")))):
        return None
    said = translatable.load(problem["wording"])
    if kind is not Stale:
        return kind(said)
    details = {key: problem[key] for key in ("cause", "by", "waiting", "decisions")}
    return Stale(said, **details, at=problem["at"] and datetime.fromisoformat(problem["at"]))
