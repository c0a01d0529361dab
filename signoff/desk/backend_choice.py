"""Finding out whether a server has Signoff's API, and so where the service runs."""

import math
import time
from typing import Any

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import APIStatusError, NotFoundError

from signoff.desk.local import Local
from signoff.desk.remote import Remote
from signoff.errors import Refused
from signoff.protocol import API, Backend
from signoff.rules import Policy
from signoff.runtime.connection import BUSY

# The guard of format 1 had no routes, and answered for this item of the store.
_OLD_POLICY = (("signoff", "guard"), "policy")


class BackendChoice:
    def __init__(self, client: LangGraphClient, url: str) -> None:
        self._client, self._url = client, url
        self._local: Local | None = None
        self._policy: Policy | None = None
        self._read_at = -math.inf

    async def policy(self, max_age: float) -> Policy | None:
        """Fetch the policy, cached for `max_age` seconds.

        It is None on a server without Signoff, which only a 404 shows.
        """
        if time.monotonic() - self._read_at >= max_age:
            try:
                self._policy = Policy.load((await self._client.http.get(f"{API}/me"))["policy"])
            except NotFoundError:
                if not self._local:
                    await self._refuse_old_guard()
                    self._local = self._local or Local(self._client, self._url)
                self._policy = None
            self._read_at = time.monotonic()
        return self._policy

    async def backend(self, *, deciding: bool = False) -> Backend:
        """Return the remote backend if the server has Signoff's API, and else the local one.

        This is checked again from time to time: a server may be restarted with a gate, or without.
        """
        if await self.policy(0 if deciding and not self._policy else 30):
            return Remote(self._client)
        assert self._local
        return self._local

    async def close(self) -> None:
        if self._local:
            await self._local.close()

    async def _refuse_old_guard(self) -> None:
        try:
            reply: Any = await self._client.store.get_item(*_OLD_POLICY)
        except APIStatusError as error:
            if error.status_code >= 500 or error.status_code in BUSY:
                raise
            return  # another kind of auth, which keeps its store closed
        if reply and "detail" in reply:
            raise Refused(
                f"The server at {self._url} has the guard of an earlier Signoff. Upgrade Signoff "
                "there, as CHANGELOG.md says."
            )
