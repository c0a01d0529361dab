"""A real OpenID Connect provider on loopback."""

import contextlib
import sys
from urllib.parse import parse_qs, urlsplit

import httpx

from tests.support import stack


class Provider:
    def __init__(self, folder):
        self.folder, self.port = folder, stack.free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.web = stack.http(self.url)

    @property
    def config(self):
        return f'[oidc]\nissuer = "{self.url}"\naudience = "signoff"\nroles_claim = "groups"\n'

    @contextlib.contextmanager
    def running(self, seconds=3600):
        """Each start has a new signing key. Its tokens last for `seconds`."""

        def answers():
            with contextlib.suppress(httpx.TransportError):
                return self.web.get("/jwks").is_success

        command = [sys.executable, "-m", "oidc_provider_mock", "--port", str(self.port)]
        command.append(f"--token-max-age={seconds}")
        with stack.background(command, self.folder):
            stack.eventually(answers)
            yield self

    def enrol(self, name, *groups, **claims):
        self.web.put(f"/users/{name}", json={"groups": groups, **claims}).raise_for_status()

    def token(self, name, *groups, audience="signoff", **claims):
        self.enrol(name, *groups, **claims)
        back = {"redirect_uri": "http://127.0.0.1/back"}
        asks = {"client_id": audience, "response_type": "code", "scope": "openid", **back}
        sent = self.web.post("/oauth2/authorize", params=asks, data={"sub": name})
        (code,) = parse_qs(urlsplit(sent.headers["location"]).query)["code"]
        grant = {"grant_type": "authorization_code", "code": code, **back}
        return self.web.post("/oauth2/token", data=grant, auth=(audience, "-")).json()["id_token"]
