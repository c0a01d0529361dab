"""A picture of a thread's graph, with the steps at which it stands marked."""

from collections.abc import Collection, Mapping
from typing import Any

import streamlit as st

from reviewer_ui import session
from reviewer_ui.i18n import t
from signoff.desk import Thread
from signoff.text import one_line, visible

MOST_NODES = 150


def draw(thread: Thread, marked: Collection[str] | None = None) -> None:
    """Draw the thread's graph with `marked` highlighted: by default, the steps that run next."""
    if marked is None:
        marked = {":".join((*frame.path, node)) for frame in thread.frames for node in frame.next}
    drawing = session.desk().drawing(thread)
    if len(drawing["nodes"]) > MOST_NODES:
        st.caption(t("The graph is too large to draw here. Open it in Studio."))
    else:
        st.graphviz_chart(dot(drawing, marked), alt=t("The graph, with the next step marked"))


def dot(drawing: Mapping[str, Any], marked: Collection[str]) -> str:
    numbers = {node["id"]: number for number, node in enumerate(drawing["nodes"])}
    names = {"__start__": t("start"), "__end__": t("end")}
    lines = [
        "bgcolor=transparent ranksep=0.25 edge [color=gray55 arrowsize=0.6]",
        'node [shape=box style="rounded,filled" color=gray55 fillcolor=gray95 fontsize=11 '
        'height=0.3 fontname="sans-serif" margin="0.2,0.05"]',
    ]
    for node, number in numbers.items():
        name = visible(one_line(names.get(node, str(node)), 60))
        # Graphviz reads entities and backslashes in a label.
        name = name.replace("&", "&amp;").replace("\\", "\\\\").replace('"', '\\"')
        if node in marked:
            lines.append(f'{number} [label="▶ {name}" fillcolor="#ffd98a" penwidth=2 class=here]')
        else:
            lines.append(f'{number} [label="{name}"]')
    for edge in drawing["edges"]:
        if {edge["source"], edge["target"]} <= numbers.keys():
            style = "dashed" if edge.get("conditional") else "solid"
            lines.append(f"{numbers[edge['source']]} -> {numbers[edge['target']]} [style={style}]")
    return "digraph {\n" + "\n".join(lines) + "\n}"
