"""Settings, which come from the environment, and reading the files that users write."""

import contextlib
import re
import stat
from pathlib import Path

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from signoff.errors import Invalid

DEFAULT_PORT, GATEWAY_PORT, CONSOLE_PORT = 2024, 2025, 8501
STATE_FILE, LEDGER_FILE, HEAD_FILE = "state.db", "ledger.db", "ledger-head.json"
GATEWAY_FILE = "gateway.db"
# Before a reload, `signoff up` makes this file, and its server deletes it when no run is under way.
IDLE_FILE = "awaiting-idle"


class Settings(BaseSettings):
    """What clients and the deployment share."""

    model_config = SettingsConfigDict(
        env_prefix="SIGNOFF_", env_ignore_empty=True, str_strip_whitespace=True
    )

    home: Path = Path(".signoff")
    ledger_url: SecretStr | None = None

    @property
    def ledger(self) -> Path | str | None:
        """A SQLite file, or the address of a Postgres."""
        typed = self.ledger_url.get_secret_value().strip() if self.ledger_url else ""
        if file := re.fullmatch(r"sqlite:///(.+)", typed, re.IGNORECASE):
            return Path(file[1])
        return _postgres_url(typed, "SIGNOFF_LEDGER_URL") if typed else None


class ClientSettings(Settings):
    """Where a client connects, and as whom."""

    url: str = f"http://127.0.0.1:{DEFAULT_PORT}"
    console_url: str = f"http://127.0.0.1:{CONSOLE_PORT}"
    token: SecretStr | None = None
    langsmith_api_key: SecretStr | None = Field(default=None, validation_alias="LANGSMITH_API_KEY")


class ServerSettings(Settings):
    """What code inside the server needs."""

    config: Path = Path("signoff.toml")
    deployment: Path | None = None
    """The file to read in place of `langgraph.json`."""
    open: bool = False
    """Lets a server start with no users, although it has had some."""
    behind_gateway: bool = False
    """Whether `signoff gateway` enforces the rules, rather than this deployment."""
    gateway_url: str = ""
    gateway_token: SecretStr | None = None
    """With `gateway_url`, how `Signoff()` in a graph reaches that gateway."""
    upstream_token: SecretStr | None = None
    slack_api_url: str = Field(default="https://slack.com/api/", validation_alias="SLACK_API_URL")
    server_variant: str = Field(default="", validation_alias="LANGSMITH_LANGGRAPH_API_VARIANT")

    @property
    def local(self) -> bool:
        """Whether this is `langgraph dev`, and so on a developer's own machine."""
        return self.server_variant == "local_dev"


class StateSettings(ServerSettings):
    """Where the server of `signoff up` keeps its state."""

    state_url: SecretStr | None = None
    restored: bool = False
    theirs: str = ""
    """From the user's `langgraph.json`, the `app`, `index` and `serde` that ours must carry."""

    @property
    def postgres(self) -> str:
        typed = self.state_url.get_secret_value().strip() if self.state_url else ""
        return _postgres_url(typed, "SIGNOFF_STATE_URL") if typed else ""


def _postgres_url(typed: str, name: str) -> str:
    scheme, _, rest = typed.strip().partition("://")
    if not rest or not re.fullmatch(r"postgres(ql)?(\+\w+)?", scheme, re.IGNORECASE):
        raise Invalid(
            f"{name} must look like postgresql://user:password@host/database, with half-width "
            "punctuation. Leave it out for SQLite."
        )
    return f"postgresql://{rest}"


def private_home() -> Path:
    """Make `SIGNOFF_HOME`, and close it and the state database in it to other users."""
    home = Settings().home
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not home.stat().st_mode & stat.S_ISVTX:  # a folder like /tmp is everyone's
            with contextlib.suppress(PermissionError):  # a mounted volume may be another user's
                home.chmod(0o700)
        for file in home.glob(f"{STATE_FILE}*"):
            with contextlib.suppress(
                FileNotFoundError, PermissionError
            ):  # a journal comes and goes
                file.chmod(0o600)
    except OSError as error:
        raise Invalid(f"{home} cannot be written: {error.strerror}. Set SIGNOFF_HOME.") from None
    return home


def present(path: Path) -> bool:
    """Return whether the file exists. Raises `Invalid` if it exists only with `.txt` added.

    Notepad adds `.txt` to a name, and Windows hides it.
    """
    if not (there := path.exists()) and (saved := Path(f"{path}.txt")).exists():
        raise Invalid(f"There is no {path}, but there is a {saved}. Take the .txt off its name.")
    return there


def read_text(path: Path) -> str:
    """Read a UTF-8 file, or raise `Invalid`.

    No other encoding is guessed at: a rule that is misread would never match.
    """
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{path} is not UTF-8 (see line {line}). Save it as UTF-8.") from None
    if "\0" in text:
        raise Invalid(f"{path} holds NUL characters, as UTF-16 does. Save it as UTF-8.")
    return text
