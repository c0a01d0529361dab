"""The queue: its filters, its rows, and the threads that need attention."""

import streamlit as st

from reviewer_ui import browser, safe_html, session
from reviewer_ui.i18n import format_time_left, format_time_since, t, translated
from reviewer_ui.queue_pages import QueuePages
from reviewer_ui.safe_html import notice, tag
from reviewer_ui.screens import bulk
from reviewer_ui.screens.bulk import Bulk
from reviewer_ui.screens.prefetched_cards import PrefetchedCards
from reviewer_ui.screens.queue_position import FILTERS, ROWS, QueuePosition
from reviewer_ui.thread_cache import ThreadCache
from reviewer_ui.views import actions, problems
from signoff.desk import Entry, Window, key_of
from signoff.text import one_line, visible


def draw() -> None:
    place, batch = session.per_tab(QueuePosition), session.per_tab(Bulk)
    place.refresh()
    queue, error = place.window, session.desk().pulse().error or session.per_tab(QueuePages).error
    if place.key is None and place.following() and not batch.kind:
        st.rerun()  # which opens it
    if place.offers_next not in (None, bool(place.following())) and not batch.kind:
        place.offers_next = None
        st.rerun()
    ticked = set(browser.selected(batch.list_key))
    chosen = batch.entries_of(ticked, place)
    if batch.kind and batch.sent is None and ticked != batch.ticked:
        batch.follow_ticks(chosen)
    with st.container(key="queue-head", horizontal=True, vertical_alignment="center", gap="xsmall"):
        bulk.buttons(chosen) if chosen else safe_html.draw(_heading(place, queue))
    if place.team:
        with st.container(key="views", height=40, border=False):
            if not place.first:
                _view_switch()
    with st.container(key="filters", horizontal=True, gap="xsmall", wrap=False):
        if not place.first:
            _filters(queue)
    with st.container(key="troubles", gap="xsmall"):
        safe_html.draw(problems.problem(error) if error else _empty_message(place, queue))
        _troubles(queue)
    start = place.page * ROWS
    browser.rows(
        batch.list_key,
        [_row(entry) for entry in place.shown],
        None if batch.kind else place.key,
        _open,
        tick_all=t("All on this page"),
        first=place.first,
        cards={} if place.first else session.per_tab(PrefetchedCards).new(place.shown),
        before=next((entry.key for entry in place.at(start - 1)), None),
        after=next((entry.key for entry in place.at(start + ROWS)), None),
    )
    if place.pages > 1 and not place.first:
        _pager(place)
    if not place.first:
        label = t("After a decision, open the next review")
        st.toggle(label, place.moves_on, "moves-on", on_change=_on_auto_advance_change)


def _pager(place: QueuePosition) -> None:
    """Draw the page numbers, as a new widget whenever the page has turned without a click.

    A refresh that left the browser earlier brings the old widget's number, which would undo it.
    """
    turns = place.page_turns
    st.session_state[key := f"page-{turns}"] = place.page + 1

    def turn() -> None:
        if turns == place.page_turns:
            place.page = st.session_state[key] - 1

    st.pagination(place.pages, key=key, max_visible_pages=5, on_change=turn)


def _on_auto_advance_change() -> None:
    st.session_state["after"] = "next" if st.session_state["moves-on"] else "stay"
    st.rerun()  # which has the browser remember it


def _open(key: str) -> None:
    session.per_tab(Bulk).kind = None
    session.per_tab(QueuePosition).open(key)
    st.rerun()


def _heading(place: QueuePosition, queue: Window) -> safe_html.Html:
    count = f"{place.total:,}"
    if place.only_mine:
        count = f"{place.count:,}"
    elif place.count != place.total:
        count = t("{count:,} of {total:,}", count=place.count, total=place.total)
    count += "" if queue.complete else "…"
    title = t("Waiting for me") if place.only_mine else t("Waiting")
    return tag("h2.title", title, " ", tag("span.quiet", count), id="queue")


def _empty_message(place: QueuePosition, queue: Window) -> safe_html.Part:
    if place.entries:
        return None
    if not queue.complete:
        return tag("p.working", t("Loading the queue. If this lasts, the server is busy."))
    if place.total and place.only_mine and not any(map(st.session_state.get, FILTERS)):
        return tag(
            "p", t("Nothing waits for you. Waiting for others: {count:,}", count=place.total)
        )
    if place.total:
        return tag("p", t("No review matches. Clear the search or a filter."))
    return tag("p", t("Nothing is waiting. To try it out, give an agent a task under New task."))


def _on_filter_change() -> None:
    session.per_tab(QueuePosition).refilter()


def _view_switch() -> None:
    views = {"mine": t("For me"), "all": t("All")}
    st.segmented_control(
        t("Show"),
        views,
        default="mine",
        required=True,
        format_func=views.__getitem__,
        key="view",
        label_visibility="collapsed",
        persist_state="session",
        on_change=_on_filter_change,
        width="stretch",
    )


def _filters(queue: Window) -> None:
    kinds = {"actions": t("Actions"), "breakpoint": t("Breakpoint"), "question": t("Question")}
    active = sum(bool(st.session_state.get(name)) for name in FILTERS[1:])
    st.text_input(
        t("Search"),
        key="search",
        type="search",
        live=True,
        placeholder=t("Search"),
        label_visibility="collapsed",
        persist_state="session",
        on_change=_on_filter_change,
    )
    label = f"{t('Filter')} ({active})" if active else t("Filter")
    menu = st.popover(label, key="filter", on_change="rerun")
    if not menu.open:
        return
    options = {
        "agent": (t("Agent"), set(queue.graphs)),
        "tool": (t("Tool"), set(queue.tools)),
        "kind": (t("Kind"), set(kinds)),
    }
    for key, (label, names) in options.items():
        menu.selectbox(
            label,
            sorted((names | {st.session_state.get(key) or ""}) - {""}),
            None,
            format_func=kinds.__getitem__ if key == "kind" else visible,
            key=key,
            placeholder=t("All"),
            persist_state="session",
            on_change=_on_filter_change,
        )
    menu.toggle(
        t("Least time left first"),
        key="urgent",
        persist_state="session",
        on_change=_on_filter_change,
    )


def _row(entry: Entry) -> safe_html.Html:
    warnings = [one_line(translated(warning), 80) for warning in entry.warnings[:3]]
    warnings += [t("The step failed")] if entry.failed else []
    warnings += [t("Invisible characters")] if entry.hides else []
    warnings += [t("Fork: it may already have run")] if entry.forked else []
    rows = [] if entry.rows is None else [t("Rows: {count:,}", count=entry.rows)]
    warnings += [format_time_left(entry.deadline)] if entry.deadline else []
    warnings += [t("Escalated")] * entry.escalated + [t("Nobody can approve it")] * entry.stuck
    if entry.step[1] > 1:
        rows.append(t("Stage {number} of {count}", number=entry.step[0], count=entry.step[1]))
    rows += [t("With {who}", who=" / ".join(entry.turn))] if entry.turn else []
    rows += [t("Comments: {count}", count=entry.comments)] if entry.comments else []
    count, total = entry.approvals
    if total > 1:
        rows.append(t("{count} of {total} approvals", count=count, total=total))
    title = one_line(actions.title(entry), 80)
    texts = (
        title,
        format_time_since(entry.since),
        entry.gist,
        " · ".join(filter(None, [entry.requester, entry.graph, *rows])),
    )
    tick = t("Select {what}", what=title)
    return browser.row(entry.key, f"?review={entry.key}", texts, tuple(warnings), tick)


def _troubles(queue: Window) -> None:
    for hook in queue.failing:
        headline = t("The webhook to {host} is failing", host=hook.host)
        unsent = t("Events that it has yet to take: {count:,}", count=hook.unsent)
        safe_html.draw(
            notice("warning", headline, tag("p", translated(hook.error)), tag("p", unsent))
        )
    count = len(queue.troubles)
    for trouble in queue.troubles:
        headline = t("Needs attention: {graph}", graph=trouble.graph)
        safe_html.draw(notice("bad", headline, tag("p", one_line(translated(trouble.error), 200))))
        if st.button(t("Repair"), key=f"repair-{trouble.thread_id}", size="medium"):
            with problems.catch_and_show():
                repaired = session.desk().repair(trouble.thread_id)
                session.per_tab(ThreadCache).forget(repaired.id)
                for review in repaired.reviews[:1]:
                    _open(key_of(review))
    if queue.trouble_count > count:
        st.button(
            t("{count:,} more need attention", count=queue.trouble_count - count),
            type="tertiary",
            on_click=st.session_state.update,
            kwargs={"troubles": count + ROWS},
        )
