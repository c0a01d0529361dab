"""The first page: the queue on the left, and the open review on the right."""

from reviewer_ui import session
from reviewer_ui.readings import Readings
from reviewer_ui.screens import bulk, layout, queue_list, review
from reviewer_ui.screens.bulk import Bulk
from reviewer_ui.screens.place import Place
from reviewer_ui.views import problems


def draw() -> None:
    place, readings = session.own(Place), session.own(Readings)
    asked = place.arrive()
    thread_id = asked.partition(".")[0]
    left, right = layout.panes()

    def queue() -> None:
        with left:
            queue_list.draw()

    def opened() -> None:
        with right, problems.shown():
            if session.own(Bulk).kind:
                bulk.draw()
            elif asked:
                review.draw(asked)

    if place.first:  # the rows go alone
        queue()
        if asked:
            readings.ahead(thread_id, 0)
        return
    # The review comes first, unless that means waiting for the server.
    for pane in (opened, queue) if readings.has(thread_id) else (queue, opened):
        pane()
    if following := place.following():
        readings.ahead(following.thread_id)
