"""The statistics page: what waits, how long decisions take, and what comes of them."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import streamlit as st
from cachetools import LRUCache, cachedmethod

from reviewer_ui import live, safe_html, session
from reviewer_ui.i18n import format_duration, format_time_since, t, zone
from reviewer_ui.live import Live
from reviewer_ui.queue_pages import QueuePages
from reviewer_ui.safe_html import notice, tag
from reviewer_ui.views import events, problems
from signoff.config.suggested_rules import standing_rule, stricter_rule
from signoff.desk import Query, WindowRequest
from signoff.rules.numbers import RESULTS, Numbers
from signoff.text import one_line, visible

MOST_EVENTS = 50_000
_FRESH_SECONDS = 5
_TOOLS = 15
_COLOURS = ["#2e8b6f", "#e0a030", "#d1495b", "#4c8dd6", "#8a8a8a", "#b79ad6", "#9bd0bd", "#7a2733"]


class _NumbersCache:
    def __init__(self) -> None:
        self._last = LRUCache[Any, Any](1)

    @cachedmethod(lambda self: self._last)
    def of(self, days: int, beat: int) -> tuple[Numbers, int]:
        """Compute the statistics and count their events. Cached until `days` or `beat` changes."""
        numbers, count = Numbers(zone()), 0
        since = datetime.now(UTC) - timedelta(days=days)
        for event in session.desk().trail(since=since, limit=MOST_EVENTS):
            numbers.add(event)
            count += 1
        return numbers, count


def draw() -> None:
    periods = events.periods()
    with st.container(horizontal=True, vertical_alignment="center"):
        safe_html.draw(tag("h1", t("Numbers")))
        days = st.segmented_control(
            t("Period"),
            periods,
            default=7,
            required=True,
            format_func=periods.__getitem__,
            key="days",
            label_visibility="collapsed",
        )
    with problems.catch_and_show():
        with st.spinner(t("Reading the trail…")):
            numbers, count = session.per_tab(_NumbersCache).of(days, live.follow())
        session.per_tab(Live).not_before += (
            _FRESH_SECONDS + count / 1000
        )  # reading takes about that
        if count == MOST_EVENTS:
            words = t("Only the newest {count:,} entries are counted.", count=MOST_EVENTS)
            safe_html.draw(notice("warning", words))
        _headline(numbers.wait(0.5), numbers.wait(0.95))
        if not numbers.by_tool:
            st.caption(t("Nothing was decided in this period."))
            return
        _charts(numbers)
        _suggest_rules(numbers)


@st.fragment(run_every=2)
def _headline(median: float | None, slow: float | None) -> None:
    queue = session.per_tab(QueuePages).show(Query(), WindowRequest(limit=1, troubles=0))
    figures = {
        t("Waiting now"): f"{queue.total:,}" if queue.complete else "…",
        t("The oldest"): format_time_since(queue.entries[0].since) if queue.entries else "–",
        t("Time to decision, median"): "–" if median is None else format_duration(median),
        t("Time to decision, 95th percentile"): "–" if slow is None else format_duration(slow),
    }
    with st.container(horizontal=True):
        for label, figure in figures.items():
            st.metric(label, figure, border=True)


def _result_labels() -> dict[str, str]:
    words = [t("Approved"), t("Edited"), t("Rejected"), t("Answered"), t("Expired")]
    words += [t("Withdrawn"), t("By a rule"), t("Denied")]
    return dict(zip(RESULTS, words, strict=True))


def _charts(numbers: Numbers) -> None:
    busiest = sorted(numbers.by_tool.items(), key=lambda each: -each[1].total())
    tools: dict[str, Any] = {}
    for name, counts in busiest[:_TOOLS]:
        label = visible(one_line(name, 40))
        tools[f"{label} ({len(tools) + 1})" if label in tools else label] = counts
    first, last = min(numbers.by_day), max(numbers.by_day)
    days = (first + timedelta(n) for n in range((last - first).days + 1))
    left, right = st.columns(2, gap="large")
    with left:
        safe_html.draw(tag("h2", t("By tool")))
        _chart(tools, across=True)
    with right:
        safe_html.draw(tag("h2", t("By day")))
        _chart({f"{day:%m-%d}": numbers.by_day.get(day, Counter()) for day in days}, across=False)
    rows = ([one_line(name, 80), *(f"{n[r]:,}" for r in RESULTS)] for name, n in busiest[:200])
    safe_html.draw(safe_html.table([t("Tool"), *_result_labels().values()], rows))


def _chart(bars: Mapping[str, Counter[str]], *, across: bool) -> None:
    words = _result_labels()
    values = [
        {"name": name, "result": words[result], "count": counts[result], "order": order}
        for name, counts in bars.items()
        for order, result in enumerate(RESULTS)
    ]
    scale, legend = (
        {"domain": list(words.values()), "range": _COLOURS},
        {"orient": "bottom", "columns": 3},
    )
    names = {"field": "name", "type": "nominal", "sort": None, "title": None}
    counts = {"field": "count", "type": "quantitative", "title": None, "axis": {"tickMinStep": 1}}
    encoding: dict[str, Any] = {
        "y" if across else "x": names | {"axis": {"labelAngle": 0, "labelOverlap": True}},
        "x" if across else "y": counts,
        "color": {"field": "result", "scale": scale, "legend": legend, "title": None},
        "order": {"field": "order"},
    }
    st.vega_lite_chart(values, {"mark": "bar", "encoding": encoding}, height=300)


def _suggest_rules(numbers: Numbers) -> None:
    policy, found = session.policy(), numbers.never_changed()
    # A rule for a graph that is gone would be refused.
    graphs = {agent.graph for agent in session.desk().agents()} if found else set()
    if not policy or not (found := [each for each in found if each[0] in graphs][:10]):
        return
    advice = t(
        "Each rule approves only arguments that people have approved already. If nobody needs to "
        "read those again, put it in signoff.toml above the other rules, and run signoff check."
    )
    safe_html.draw(tag("h2.section", t("Always approved unchanged")), tag("p.quiet", advice))
    for graph, tool, count in found:
        facts = {"tool": one_line(tool, 80), "graph": graph, "count": count}
        safe_html.draw(tag("p", t("{tool} in {graph}: {count:,} times", **facts)))
        calls = numbers.approved_arguments(graph, tool)
        if rule := standing_rule(policy.rules, graph, tool, calls):
            st.code(rule, "toml", wrap_lines=True)
        elif stricter := stricter_rule(policy.rules, graph, tool):
            why = t("No rule is suggested: it could override rule {n}.", n=stricter.number)
            safe_html.draw(tag("p.quiet", why))
