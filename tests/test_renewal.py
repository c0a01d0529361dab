"""A single sign-on goes from token to token, for as long as the provider allows."""

import asyncio
import os

import pytest

from reviewer_ui import providers
from reviewer_ui.token_renewal import RenewingDesk, Tokens
from signoff import Invalid, SignoffError
from signoff.errors import SignedOut
from tests.support.hosted_providers import API, CLIENT, Account, serve

OFFLINE = {"scope": "openid offline_access"}


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def signed_in(provider, sends="access", account=None, **asked):
    section = {
        "client_id": CLIENT,
        "server_metadata_url": f"{provider.url}/.well-known/openid-configuration",
        "redirect_uri": "http://127.0.0.1/oauth2callback",
        "expose_tokens": [sends],
    }
    reply, clock = provider.reply(account or Account("li"), **asked), Clock()
    return Tokens(providers.from_settings(section), reply, clock), clock


@pytest.mark.parametrize(
    ("kind", "sends", "asked", "seconds"),
    [
        ("keycloak", "access", {}, 300),
        ("entra", "id", OFFLINE, 3600),
        ("google", "id", {"access_type": "offline"}, 3600),
        ("auth0", "access", OFFLINE | {"audience": API}, 86400),
        ("auth0", "id", OFFLINE, 36000),
        ("okta", "access", OFFLINE, 3600),
    ],
)
async def test_an_expired_token_is_renewed_once_for_all_callers(kind, sends, asked, seconds):
    with serve(kind) as provider:
        tokens, clock = signed_in(provider, sends, **asked)
        seen = {await tokens.current()}
        for _ in range(2):
            clock.now += seconds
            seen |= set(await asyncio.gather(*(tokens.current() for _ in range(5))))

    assert (len(seen), provider.renewals) == (3, 2)


async def test_a_caller_who_gives_up_does_not_lose_the_next_refresh_token():
    with serve("keycloak") as provider:
        tokens, clock = signed_in(provider)
        first, clock.now = tokens.token, 300
        caller = asyncio.create_task(tokens.current())
        await asyncio.sleep(0)
        caller.cancel()

        assert await tokens.current() != first


@pytest.mark.parametrize("failure", [({}, 503), ({"error": "too_many_requests"}, 429)])
async def test_a_provider_that_is_down_ends_nothing(failure):
    with serve("keycloak") as provider:
        tokens, clock = signed_in(provider)
        first, provider.failure, clock.now = tokens.token, failure, 200
        assert await tokens.current() == first
        clock.now = 300
        with pytest.raises(SignoffError, match="does not answer"):
            await tokens.current()
        provider.failure, clock.now = None, 310

        assert await tokens.current() != first


async def test_a_refusal_ends_the_sign_in():
    with serve("keycloak") as provider:
        tokens, clock = signed_in(provider)
        provider.refresh_tokens.clear()
        clock.now = 300
        with pytest.raises(SignedOut, match="has ended"):
            await tokens.current()


async def test_without_a_refresh_token_it_says_what_to_ask_for():
    with serve("okta") as provider:
        tokens, clock = signed_in(provider)
        clock.now = 3600
        with pytest.raises(SignedOut, match="offline access"):
            await tokens.current()


def test_an_opaque_access_token_names_the_setting():
    with serve("google") as provider, pytest.raises(Invalid, match="expose_tokens"):
        signed_in(provider)


async def test_a_renewal_keeps_the_queue_and_a_lost_role_goes_with_it(team):
    with serve("keycloak") as provider:
        team.configure(provider.config)
        os.environ["SIGNOFF_URL"], li = team.url, Account("li", ["reviewer"])
        tokens, clock = signed_in(provider, account=li)
        async with RenewingDesk(tokens) as desk, asyncio.timeout(60):
            while not (before := await desk.snapshot()).complete:
                await asyncio.sleep(0.05)
            clock.now = 300
            assert await desk.policy(max_age=0) == before.policy  # another has the queue read anew
            assert (provider.renewals, (await desk.snapshot()).complete) == (1, True)
            li.roles, clock.now = [], 600
            assert (await desk.policy(max_age=0)).you.roles == ()
