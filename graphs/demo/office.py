"""The demo model's rules for the office agent. They know the sample data."""

from collections.abc import Iterator

from graphs.demo.rules import DELETE, TABLES, Proposal, Reply, propose, report
from graphs.tools.sample import CONTACTS
from graphs.turn import Turn


def reply(turn: Turn) -> Reply | None:
    if turn.results:
        return report(turn, turn.results)
    calls = [*_mails(turn), *_deletions(turn)] or [*_questions(turn)] or [*_queries(turn)]
    return propose(turn, *calls)


def _mails(turn: Turn) -> Iterator[Proposal]:
    if not turn.has(r"邮件|发.*(信|邀请|通知)|\b(e-?mail|mail|send|invite)\b"):
        return
    if turn.has("确认|confirm"):
        subject = turn.say("确认", "Confirmation")
        text = turn.say("此前商定的安排已经确认。", "The arrangements we agreed are confirmed.")
    elif turn.has("会|邀请|meeting|invit"):
        subject = turn.say("会议邀请", "Meeting invitation")
        text = turn.say("诚邀您参加项目会议，请回复是否出席。", "Please join our project meeting.")
    else:
        subject = turn.say("问候", "Hello")
        text = turn.say("方便时请与我们联系。", "Please get in touch when you can.")
    body = turn.say("您好：", "Hello,") + "\n\n" + text
    if typed := turn.has(r"[\w.+-]+@[\w-]+(\.[\w-]+)+"):
        addresses = [typed[0]]
    else:
        addresses = [
            address
            for chinese, english, address in CONTACTS
            if turn.has(rf"{chinese}|\b{english.replace(' ', ' ?')}\b")
        ]
    for address in addresses:
        yield "send_email", {"to": address, "subject": subject, "body": body}


def _deletions(turn: Turn) -> Iterator[Proposal]:
    if turn.has(DELETE):
        for words, table, usual in TABLES:
            if turn.has(words):
                named = turn.has(r"batch_\d+" if table == "temp_data" else r"\b\d+\b(?! ?(天|day))")
                yield "delete_record", {"table": table, "record_id": named[0] if named else usual}
                return


def _questions(turn: Turn) -> Iterator[Proposal]:
    if turn.has(r"颜色|colou?r"):
        yield "ask_user", {"question": turn.say("您喜欢什么颜色？", "Which colour do you like?")}
    elif turn.has(r"问问?我|询问|偏好|喜好|\bask me\b|\bprefer"):
        yield "ask_user", {"question": turn.say("您的偏好是什么？", "What do you prefer?")}


def _queries(turn: Turn) -> Iterator[Proposal]:
    if turn.has(r"查|列出|显示|多少|哪些|\b(list|show|query|how many)\b"):
        columns = "count(*)" if turn.has("多少|how many") else "*"
        for words, table, _ in TABLES:
            if turn.has(words):
                yield "query_data", {"sql": f"SELECT {columns} FROM {table}"}
                return
