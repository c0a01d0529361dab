"""A stand-in for Slack on loopback, which refuses what Slack is documented to refuse."""

import contextlib
import hashlib
import hmac
import itertools
import json
import queue
import threading
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

from websockets.sync.server import serve

from tests.support import stack, web

TEAM, CHANNEL, BOT, APP, SECRET = "T0001", "C0123", "xoxb-bot", "xapp-app", "a-signing-secret"
TABLE = f'[slack]\nbot_token = "{BOT}"\nsigning_secret = "{SECRET}"\n'
_LONGEST = {"header": 150, "section": 3000, "button": 75}


def texts_in(value):
    """Each text object, with the type of what holds it."""
    if isinstance(value, list):
        yield from (found for each in value for found in texts_in(each))
    elif isinstance(value, dict):
        if "text" in value and value.get("type") in ("plain_text", "mrkdwn"):
            yield "", value
        elif isinstance(value.get("text"), dict):
            yield value["type"], value["text"]
        else:
            yield from texts_in(list(value.values()))


class Slack:
    def __init__(self):
        self.messages, self.private, self.views, self.calls = {}, [], [], []
        self.refusals = []
        """What the next calls for cards get: an error inside a 200, or the seconds of a 429."""
        self.sockets, self.acknowledged = [], queue.Queue()
        self._numbers, self._triggers, self._posted = itertools.count(1), {}, {}

    def __call__(self, request):
        address = urlsplit(request.path)
        method, body = (
            address.path.rpartition("/")[2],
            request.body or dict(parse_qsl(address.query)),
        )
        self.calls.append((method, time.monotonic()))
        token = APP if method == "apps.connections.open" else BOT
        if request.headers["authorization"] != f"Bearer {token}":
            answer = "invalid_auth"
        elif self.refusals and method in ("chat.postMessage", "chat.update"):
            answer = self.refusals.pop(0)
        else:
            answer = self._flaw(body) or getattr(self, method.replace(".", "_"))(body)
        if isinstance(answer, int):
            return request.reply({"ok": False, "error": "ratelimited"}, 429, answer)
        return request.reply(
            {"ok": False, "error": answer} if isinstance(answer, str) else {"ok": True, **answer}
        )

    def _flaw(self, body):
        blocks = body.get("blocks", [])
        if body.get("channel", CHANNEL) not in (CHANNEL, "C0999"):
            return "channel_not_found"
        if len(body.get("text", "")) > 4000 or len(json.dumps(blocks, ensure_ascii=False)) > 13_000:
            return "msg_too_long"
        sizes = [
            0 < len(text["text"]) <= _LONGEST.get(kind, 3000) for kind, text in texts_in(blocks)
        ]
        crowded = any(len(each.get("elements", ())) > 10 for each in blocks)
        return "invalid_blocks" if len(blocks) > 50 or crowded or not all(sizes) else None

    def auth_test(self, _):
        return {"team_id": TEAM}

    def apps_connections_open(self, _):
        return {"url": self.socket_url}

    def conversations_info(self, body):
        return {"channel": {"is_member": body["channel"] == CHANNEL}}

    def chat_postMessage(self, body):
        if body["channel"] != CHANNEL:
            return "not_in_channel"
        if time.monotonic() - self._posted.get(body["channel"], 0) < 1:
            return 1
        self._posted[body["channel"]] = time.monotonic()
        self.messages[ts := f"1.{next(self._numbers)}"] = body
        return {"ts": ts}

    def chat_update(self, body):
        if body["ts"] not in self.messages:
            return "message_not_found"
        self.messages[body["ts"]] = body
        return {"ts": body["ts"]}

    def chat_postEphemeral(self, body):
        self.private.append((body["user"], body["blocks"][0]["text"]["text"]))
        return {}

    def views_open(self, body):
        if time.monotonic() - self._triggers.pop(body["trigger_id"], 0) > 3:
            return "expired_trigger_id"
        self.views.append(body["view"] | {"id": f"V{next(self._numbers)}"})
        return {}

    def card(self, review, having=""):
        """Its words and its buttons' values, once it is there with those words."""

        def found():
            for message in list(self.messages.values()):
                words = "\n".join(text["text"] for _, text in texts_in(message["blocks"]))
                if review.thread_id in json.dumps(message) and having in words:
                    rows = (b["elements"] for b in message["blocks"] if b["type"] == "actions")
                    return words, {e["action_id"]: e.get("value") for row in rows for e in row}
            return None

        return stack.eventually(found)

    def told(self, user):
        """The next private message to that account."""
        found = stack.eventually(lambda: next((e for e in self.private if e[0] == user), None))
        self.private.remove(found)
        return found[1]

    def press(self, user, action, value, team=TEAM):
        self._triggers[trigger := f"trigger-{time.time()}"] = time.monotonic()
        return {
            "type": "block_actions",
            "user": {"id": user, "team_id": team},
            "team": {"id": TEAM},
            "trigger_id": trigger,
            "container": {"channel_id": CHANNEL, "message_ts": "1.1"},
            "actions": [{"action_id": action, "block_id": "b", "value": value}],
        }

    def submit(self, user, reason):
        view = stack.eventually(lambda: self.views and self.views.pop())
        (block,) = view["blocks"]
        values = {block["block_id"]: {block["element"]["action_id"]: {"value": reason}}}
        view |= {"state": {"values": values}}
        return {"type": "view_submission", "user": {"id": user}, "team": {"id": TEAM}, "view": view}

    def over_the_socket(self, payload):
        """Returns once it has been acknowledged."""
        envelope = f"e{next(self._numbers)}"
        socket = stack.eventually(lambda: self.sockets and self.sockets[-1])
        socket.send(
            json.dumps({"type": "interactive", "envelope_id": envelope, "payload": payload})
        )
        assert self.acknowledged.get(timeout=30)["envelope_id"] == envelope

    def on_socket(self, socket):
        socket.send(json.dumps({"type": "hello"}))
        self.sockets.append(socket)
        with contextlib.suppress(Exception):
            for message in socket:
                self.acknowledged.put(json.loads(message))
        self.sockets.remove(socket)


def call_back(url, payload, secret=SECRET, age=0):
    """As Slack would. Returns the status."""
    body, at = urlencode({"payload": json.dumps(payload)}), str(int(time.time() - age))
    mark = hmac.new(secret.encode(), f"v0:{at}:{body}".encode(), hashlib.sha256).hexdigest()
    headers = {"x-slack-request-timestamp": at, "x-slack-signature": f"v0={mark}"}
    headers["content-type"] = "application/x-www-form-urlencoded"
    with stack.http(url) as client:
        return client.post("/signoff/v1/slack", content=body, headers=headers).status_code


@contextlib.contextmanager
def stand_in():
    slack = Slack()
    with web.serve(slack) as url, serve(slack.on_socket, "127.0.0.1", 0) as sockets:
        threading.Thread(target=sockets.serve_forever, daemon=True).start()
        slack.url, slack.socket_url = (
            f"{url}/api/",
            f"ws://127.0.0.1:{sockets.socket.getsockname()[1]}/",
        )
        yield slack
