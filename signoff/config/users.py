"""Adding and removing users. The rest of the file, with its comments, stays as it is."""

import contextlib
import hashlib
import secrets
import shutil
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import tomlkit
from filelock import FileLock

from signoff.config import loading, parsing, tables
from signoff.errors import Invalid
from signoff.rules import value_parsers
from signoff.settings import private_home
from signoff.text import folded

TOKEN_PREFIX = "signoff_"


def new_token() -> str:
    return TOKEN_PREFIX + secrets.token_hex(32)


def hash_token(token: str) -> str:
    """Hash a token with SHA-256. A token is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode()).hexdigest()


def add(
    path: Path,
    name: str,
    roles: Sequence[str],
    *,
    with_token: bool = True,
    expires: datetime | None = None,
) -> str:
    """Add a user to the file, and return their token, which is stored nowhere."""
    try:
        name, given = value_parsers.name(name), value_parsers.roles(list(roles))
    except Invalid as error:
        raise Invalid(f"A name or a role {error}") from None
    token = new_token() if with_token else ""
    with _editing_users(path, checked=True) as users:
        if known := _find(users, name):
            raise Invalid(
                f"{known} is a user already. Change their roles in {path}. For a new token, "
                "remove them and add them again."
            )
        more = {"token_sha256": token and hash_token(token), "expires": expires}
        users[name] = {"roles": list(given)} | {key: each for key, each in more.items() if each}
    return token


def remove(path: Path, name: str) -> int:
    """Remove a user, and return how many are left. Mistakes in the file do not prevent it."""
    with _editing_users(path, checked=False) as users:
        if not (known := _find(users, name)):
            raise Invalid(f"{path} has no user {name!r}. See: signoff user list")
        del users[known]
        return len(users)


def _find(users: Any, name: str) -> str | None:
    return next((known for known in users if folded(known).strip() == folded(name).strip()), None)


@contextlib.contextmanager
def _editing_users(path: Path, *, checked: bool) -> Iterator[Any]:
    """Yield the file's `users` table for editing, and then save the file.

    The server may read the file at any moment, so it is replaced in one step.
    """
    target, home = path.resolve(), private_home()
    try:
        with FileLock(home / "config.lock"):
            text = (
                parsing.read_config_text(path) if target.exists() else f"format = {tables.FORMAT}\n"
            )
            if not isinstance(parsing.parse_toml(text, path).get("users", {}), dict):
                raise Invalid(f"{path}: write each user as [users.NAME].")
            document = tomlkit.parse(text)
            yield document.setdefault("users", tomlkit.table(is_super_table=True))
            if checked:
                _check(tomlkit.dumps(document), path)
            crlf = target.exists() and b"\r" in target.read_bytes()
            draft = target.with_name(f".{target.name}.new")
            draft.touch()
            if target.exists():  # before it holds any secret
                shutil.copymode(target, draft)
            draft.write_text(tomlkit.dumps(document), "utf-8", newline="\r\n" if crlf else "\n")
            draft.replace(target)
    except OSError as error:
        raise Invalid(f"{path} cannot be written: {error.strerror}.") from None


def _check(text: str, path: Path) -> None:
    try:
        loading.accept(text, path)
    except Invalid as error:
        raise Invalid(f"Nobody was added, since the file would be refused:\n{error}") from None
