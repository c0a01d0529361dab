"""Which model a graph uses, and how to reach its provider."""

import functools
import re
from dataclasses import dataclass, field

from langchain_core.language_models import BaseChatModel

from graphs.settings import GraphSettings, variable
from signoff import Invalid, pasted

TIMEOUT_SECONDS = 120
RETRIES = 2


class ModelError(RuntimeError):
    """A plain sentence. The server passes on a RuntimeError's message, and hides most others."""


@dataclass(frozen=True)
class Provider:
    name: str
    base_url: str
    default_model: str

    @property
    def key_name(self) -> str:
        return f"{self.name.upper()}_API_KEY"

    @property
    def url_name(self) -> str:
        return f"{self.name.upper()}_BASE_URL"


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider("openai", "https://api.openai.com/v1", "gpt-6-luna"),
        Provider("deepseek", "https://api.deepseek.com", "deepseek-v4-flash"),
        Provider("moonshot", "https://api.moonshot.cn/v1", "kimi-k3"),
    )
}


@dataclass(frozen=True)
class ChosenModel:
    provider: Provider
    model: str
    base_url: str
    key: str = field(repr=False)

    @property
    def always_thinks(self) -> bool:
        return bool(re.search(r"kimi-k(3|2\.7)|thinking|reasoner", self.model, re.IGNORECASE))


def choose(graph: str, usual: str) -> ChosenModel | None:
    """The graph's model, or None for the demo model."""
    for setting in (f"SIGNOFF_MODEL_{graph.upper()}", "SIGNOFF_MODEL"):
        if spec := variable(setting):
            return None if spec.lower() == "demo" else _choice(spec, setting)
    for spec in (usual, *(f"{p.name}:{p.default_model}" for p in PROVIDERS.values())):
        if variable(PROVIDERS[spec.partition(":")[0]].key_name):
            return _choice(spec, "The usual model")
    if GraphSettings().local:
        return None
    keys = ", ".join(provider.key_name for provider in PROVIDERS.values())
    raise ModelError(f"No model is configured. Set one of {keys} on the server.")


def _choice(spec: str, setting: str) -> ChosenModel:
    name, _, model = (part.strip() for part in spec.replace("：", ":").partition(":"))
    provider = PROVIDERS.get(name.lower())
    if not provider or not model:
        forms = ", ".join(f"{name}:NAME" for name in PROVIDERS)
        raise ModelError(f"{setting} must be {forms} or demo. Correct it and restart the server.")
    key, base_url = variable(provider.key_name), variable(provider.url_name)
    # One's own endpoint, such as Ollama, may need no key.
    if not key and not base_url:
        raise ModelError(
            f"{setting} asks for {provider.name}, but {provider.key_name} is not set. "
            "Put the key in .env and restart the server."
        )
    try:
        base_url = pasted.address(base_url or provider.base_url, provider.url_name)
        return ChosenModel(provider, model, base_url, key and pasted.key(key, provider.key_name))
    except Invalid as error:
        raise ModelError(str(error)) from None


@functools.cache
def connect(choice: ChosenModel) -> BaseChatModel:
    # Imported at first use: it takes a second, which the server's start need not wait for.
    from pydantic import SecretStr

    from graphs.thinking import ThinkingChatOpenAI

    # DeepSeek and Kimi think unless told not to, which rules out a forced tool choice.
    can_stop = choice.provider.name != "openai" and not choice.always_thinks
    return ThinkingChatOpenAI(
        model=choice.model,
        base_url=choice.base_url,
        api_key=SecretStr(choice.key or "none"),
        stream_chunk_timeout=TIMEOUT_SECONDS,
        timeout=TIMEOUT_SECONDS,
        max_retries=RETRIES,
        use_responses_api=False,
        # On this API, OpenAI's reasoning models take tools only with their reasoning off.
        reasoning_effort="none" if re.match(r"gpt-(5\.[1-9]|[6-9])", choice.model) else None,
        extra_body={"thinking": {"type": "disabled"}} if can_stop else None,
    )


def explain(error: Exception, choice: ChosenModel) -> ModelError:
    import openai

    provider, who = choice.provider, f"The model provider ({choice.provider.name})"
    match error:
        case openai.PermissionDeniedError():
            words = f"{who} does not allow {choice.model} for this key, or from this region."
        case openai.AuthenticationError():
            # Not in the provider's own words, which quote the key.
            words = (
                f"{who} did not accept the key. Check {provider.key_name}, then restart the server."
            )
        case openai.NotFoundError():
            words = (
                f"{who} has no model {choice.model}. Check SIGNOFF_MODEL and {provider.url_name}."
            )
        case openai.RateLimitError():
            words = (
                f"{who} reports too many requests or no credit. Check the account, or try later."
            )
        case openai.APITimeoutError() | TimeoutError():
            words = f"{who} did not answer within {TIMEOUT_SECONDS} s. Try again."
        case openai.APIConnectionError():
            words = f"{who} could not be reached. Check the network and {provider.url_name}."
        case _:
            words = f"{who} failed: {str(error)[:500]}"
    return ModelError(words.replace(choice.key, "[key]") if len(choice.key) > 8 else words)
