"""Short ways to get an agent to a pause."""

from signoff import BlockingDesk

INVITE = "给张三发一封会议邀请邮件"


async def run(desk, graph, message=INVITE, **options):
    """The thread once the agent has paused or ended."""
    return await desk.wait(await desk.start(graph, message, **options))


async def ask(desk, graph, message=INVITE, **options):
    """The one review that the message leads to."""
    (review,) = (await run(desk, graph, message, **options)).reviews
    return review


def paused(server, graph="office", message=INVITE, **options):
    with BlockingDesk(server.url) as desk:
        return desk.wait(desk.start(graph, message, **options)).reviews[0]


async def waiting(desk, **filters):
    return [review async for review in desk.waiting(**filters)]


def user(text):
    return {"messages": [{"role": "user", "content": text}]}
