"""Diffs of long texts, which are matched in another way than short ones."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from signoff.reviews import diffs

LINES = st.lists(st.sampled_from([f"{letter}\n" for letter in "abcdefghijkl"]), max_size=20)
LONG = [f"line {n}\n" for n in range(2100)]


def patched(old, hunks):
    """Apply a unified diff, checking each header and each line of context."""
    new, read = [], 0
    for line in hunks:
        if header := re.fullmatch(r"@@ -(\d+),(\d+) \+(\d+),(\d+) @@\n", line):
            start, count, new_start, new_count = map(int, header.groups())
            new += old[read : (read := start - bool(count))]
            assert len(new) == new_start - bool(new_count)
            continue
        if line[0] != "+":
            assert old[read] == line[1:]
            read += 1
        if line[0] != "-":
            new.append(line[1:])
    return new + old[read:]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.tuples(LINES, LINES, LINES, LINES), st.sampled_from([0, 10, len(LONG)]))
def test_the_hunks_turn_the_old_text_into_the_new(parts, between):
    old, new = (parts[n] + LONG[:between] + parts[n + 2] for n in (0, 1))

    assert patched(old, diffs.unified_hunks(old, new)) == new


def test_changes_far_apart_in_a_long_text_leave_the_rest_unchanged():
    old = [line for each in LONG for line in (each, "\n")]
    new = [*old[:20], "first\n", *old[21:900], *old[902:4000], old[900], *old[4000:]]

    changed = [line for line in diffs.unified_hunks(old, new) if line[0] in "+-"]

    assert changed == ["-line 10\n", "+first\n", "-line 450\n", "-\n", "+line 450\n"]
