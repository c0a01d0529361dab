import json

from signoff import Approve
from tests.support import stack
from tests.support.foreign import script
from tests.support.hooks import SECRET, hook


def test_a_receiver_hears_each_step_and_an_admin_sees_the_one_that_fails(team):
    with hook() as sound, hook() as dead, team.blocking("reviewer") as desk:
        dead.status = 503
        team.configure(sound.table("review.*", "run.*") + dead.table())
        review = team.paused("batched", script(31337))
        desk.comment(review, "Private words")
        desk.decide(review, Approve())
        stack.eventually(lambda: "run.finished" in sound.types())
        stack.eventually(lambda: team.trail(kind="webhook"))
        told, refused = (team.cli_as(name, "webhooks") for name in ("admin", "reviewer"))

    own = [each for each in sound.taken if each["data"]["review_id"] == review.id]
    verbs = ["created", "commented", "decided", "approved"]
    assert [each["type"] for each in own] == [*(f"review.{verb}" for verb in verbs), "run.finished"]
    assert (
        own[3]["data"].items() >= {"by": "reviewer", "requester": "asker", "tools": ["act"]}.items()
    )
    assert (told.returncode, "status 503" in told.stdout, refused.returncode) == (1, True, 4)
    assert not any(words in json.dumps(own) for words in ("Private", '"n"'))
    seen = str([team.trail(), told.stdout, (team.folder / "printed.txt").read_text()])
    assert (SECRET in seen, "hidden-path" in seen) == (False, False)
