"""A tab of the console that nobody draws. It asks of the console just what a browser's would."""

import asyncio
import re
from dataclasses import dataclass, field

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection, connect


@dataclass
class UnseenTab:
    address: str
    cookies: str
    count: str = ""
    """What the queue's heading last said."""
    refreshes: int = 0
    errors: list[str] = field(default_factory=list)
    _query: str = ""
    _timers: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    async def stay_open(self) -> None:
        address = self.address.replace("http", "ws") + "/_stcore/stream"
        options = {"additional_headers": {"cookie": self.cookies}, "max_size": None, "proxy": None}
        async with connect(address, subprotocols=["streamlit"], **options) as socket:
            await self._rerun(socket)
            try:
                async for data in socket:
                    await self._take(socket, ForwardMsg.FromString(data))
            finally:
                self._stop_timers()

    async def _take(self, socket: ClientConnection, message: ForwardMsg) -> None:
        element = message.delta.new_element
        if found := re.search(r'id="queue".*?quiet">([^<]*)', element.html.body):
            self.count = found[1]
        match message.WhichOneof("type"):
            case "delta" if element.HasField("exception"):
                self.errors.append(element.exception.message)
            case "page_info_changed":
                self._query = message.page_info_changed.query_string
            case "navigation":  # the whole page is being drawn
                self._stop_timers()
            case "auto_rerun" if (timer := message.auto_rerun).fragment_id not in self._timers:
                repeating = self._repeat(socket, timer.fragment_id, timer.interval)
                self._timers[timer.fragment_id] = asyncio.create_task(repeating)
            case "script_finished":
                self.refreshes += 1
                if self.refreshes == 1:  # the list asks for the rest of the page
                    await self._rerun(socket)

    async def _repeat(self, socket: ClientConnection, fragment: str, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            await self._rerun(socket, fragment)

    async def _rerun(self, socket: ClientConnection, fragment: str = "") -> None:
        state = {"query_string": self._query, "fragment_id": fragment}
        message = BackMsg(rerun_script=state | {"is_auto_rerun": bool(fragment)})
        await socket.send(message.SerializeToString())

    def _stop_timers(self) -> None:
        while self._timers:
            self._timers.popitem()[1].cancel()
