"""The console's baseline: a list, and an Approve button that opens the next."""

import os

import streamlit as st
from langgraph_sdk import get_sync_client

client = st.cache_resource(lambda: get_sync_client(url=os.environ["SIGNOFF_URL"], api_key=None))()


def approve(row):
    command = {"resume": {"decisions": [{"type": "approve"}]}} if row["interrupts"] else None
    client.runs.create(row["thread_id"], row["metadata"]["graph_id"], command=command)


rows = client.threads.search(
    status="interrupted",
    limit=25,
    sort_by="updated_at",
    sort_order="asc",
    select=["thread_id", "metadata", "interrupts"],
)
left, right = st.columns(2)
row = rows[left.radio("Waiting", range(len(rows)), format_func=lambda n: rows[n]["thread_id"])]
right.text(row["interrupts"])
right.button("Approve", key=f"approve--{row['thread_id']}", on_click=approve, args=[row])
