"""Reading the file. Every mistake is an error, since a typo must never weaken a rule."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from signoff.config.consistency import ConfigFinding
from signoff.config.error_messages import Mistake, explain, report
from signoff.config.line_numbers import LineNumbers
from signoff.config.oidc import Oidc
from signoff.config.tables import File
from signoff.errors import Invalid
from signoff.reviews.json_values import digest
from signoff.rules import Person, Policy, Rule
from signoff.rules.policy import attribute_names
from signoff.rules.value_parsers import FromFile
from signoff.settings import ServerSettings, present, read_text
from signoff.text import folded

MOST_BYTES = 2_000_000

_FILE = TypeAdapter(File)


@dataclass(frozen=True)
class Config:
    policy: Policy = field(default_factory=Policy)
    tokens: Mapping[str, Person] = field(default_factory=dict, repr=False)
    """The users who have a token, by its hash."""
    oidc: Oidc | None = None
    entries: Mapping[str, Person] = field(default_factory=dict, repr=False)
    """The users whom something else signs in, by their exact names."""
    notes: tuple[ConfigFinding, ...] = field(default=(), compare=False)
    """Warnings about what may only be unfinished, such as a role that too few people have yet."""


def read_config_text(path: Path) -> str:
    """Read the configuration file's text, which is empty if the default file is missing.

    No other file may be missing: a wrong `SIGNOFF_CONFIG` must not open the server.
    """
    try:
        if path.stat().st_size > MOST_BYTES:
            raise Invalid(f"{path} is over the limit of {MOST_BYTES:,} bytes.")
        return read_text(path)
    except OSError as error:
        usual = path == ServerSettings.model_fields["config"].default
        if (
            isinstance(error, FileNotFoundError)
            and usual
            and not (path.is_symlink() or present(path))
        ):
            return ""
        raise Invalid(f"{path} cannot be read: {error.strerror}. Check SIGNOFF_CONFIG.") from None


def parse(text: str, path: Path, *, own_auth: bool = False) -> Config:
    """Parse the text into a `Config`. Raises `Invalid` with one line for each mistake."""
    given = parse_toml(text, path)
    # Read from the raw TOML, so that one mistake among the users is not reported for every rule.
    governs = own_auth and bool(given.get("rule") or given.get("tenant"))
    context = FromFile(team=governs or bool(given.get("users")) or "oidc" in given)
    mistakes = [*_user_mistakes(given.get("users")), *_misplaced_stage_keys(given.get("rule"))]
    try:
        file = _FILE.validate_python(given, extra="forbid", context=context)
    except ValidationError as error:
        mistakes += map(explain, error.errors())
    if mistakes:
        raise Invalid(report(mistakes, LineNumbers(path, text)))
    rules = tuple(Rule(**vars(table), number=n) for n, table in enumerate(file.rule, 1))
    people, tokens, entries, useful = [], {}, {}, attribute_names(rules, file.tenant)
    for name, user in file.users.items():
        key, tenant = digest(user.token_sha256)[:16], user.attributes.get(file.tenant, "")
        attributes = {each: user.attributes[each] for each in useful & user.attributes.keys()}
        person = Person(name, user.roles, key=key, tenant=tenant, attributes=attributes)
        people.append(replace(person, expires=user.expires, slack=user.slack))
        if user.token_sha256 and not own_auth:
            tokens[user.token_sha256] = people[-1]
        else:
            entries[name] = people[-1]
    policy = Policy(
        team=context.team,
        people=tuple(people),
        oidc=bool(file.oidc),
        own_auth=own_auth,
        tenant=file.tenant,
        rules=rules,
        retention=file.retention,
        webhooks=file.webhook,
        slack=file.slack,
    )
    return Config(policy, tokens, file.oidc, entries)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    """Parse TOML. A syntax error becomes `Invalid`, with its line and a hint."""
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise Invalid(f"{path} is nested too deeply. No value needs more than one [ ].") from None
    except tomllib.TOMLDecodeError as error:
        said, _, where = str(error).rpartition(" (at ")
        number = int(found[1]) if (found := re.match(r"line (\d+)", where)) else text.count("\n")
        # The line is never quoted back: it may hold a secret.
        line = re.sub(r'"[^"]*"|#.*', "", "".join(text.split("\n")[max(number, 1) - 1 :][:1]))
        hint = 'Write name = "value", with text in quotes, and true or false in lower case.'
        if re.search("[“”‘’＂＝，：［］【】＃．。０-９\u3000\u00a0]", line):
            hint = "Use half-width punctuation, digits and spaces, and plain quotes."
        elif re.search(r"\[.*[^\x00-\x7f]", line):
            hint = 'Put a name that is not in Latin letters in quotes, as in [users."张三"].'
        elif "twice" in said or "overwrite" in said:
            hint = "Give it once. Each rule begins with [[rule]], in double brackets."
        raise Invalid(f"{path}, line {max(number, 1)}: {said}. {hint}") from None


def _misplaced_stage_keys(rules: Any) -> Iterator[Mistake]:
    """Find keys on a rule that belong under its stages.

    This reads the raw TOML, since a key that has its default value would not be noticed later.
    """
    for number, rule in enumerate(rules, 1) if isinstance(rules, list) else ():
        if isinstance(rule, dict) and "stage" in rule:
            for key in rule.keys() & {"roles", "people", "approvals", "escalate"}:
                said = f"this rule has stages, so {key} belongs under a [[rule.stage]] line."
                yield Mistake(("rule", number), key, said)


def _user_mistakes(users: Any) -> Iterator[Mistake]:
    """Find duplicate names and tokens, and an `expires` with no token.

    This reads the raw TOML, since pydantic compares no users while one of them has a mistake.
    """
    names, tokens = dict[str, str](), dict[str, str]()
    for name, user in users.items() if isinstance(users, dict) else ():
        if (first := names.setdefault(folded(name.strip()), name)) != name:
            yield Mistake(("users", name), "", f"this is the same person as {first}. Remove one.")
        if isinstance(user, dict) and "expires" in user and "token_sha256" not in user:
            yield Mistake(("users", name), "expires", "only a token expires, and there is none.")
        token = isinstance(user, dict) and str(user.get("token_sha256", "")).strip().lower()
        if token and (first := tokens.setdefault(token, name)) != name:
            yield Mistake(("users", name), "token_sha256", f"{first} has this token. Add anew.")
