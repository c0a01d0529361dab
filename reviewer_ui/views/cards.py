"""Render what a call would do: its arguments, in the layout that suits them, and its preview."""

from collections.abc import Mapping
from typing import Any

from reviewer_ui import safe_html
from reviewer_ui.forms import schemas
from reviewer_ui.i18n import t, translated
from reviewer_ui.safe_html import Html, Part, tag
from reviewer_ui.views import code
from signoff import Action
from signoff.reviews import Preview, diffs
from signoff.reviews.json_values import Json
from signoff.reviews.layouts import Code, Mail, TextChange, layout_of
from signoff.translatable import plural


def card(action: Action) -> Part:
    preview, layout = action.preview, layout_of(action.name, action.args)
    if not (preview and preview.diff and isinstance(layout, TextChange | Code)):
        return [arguments(action), _preview(preview)]
    # The preview's diff is against the real file, and says the same better.
    given = tag("details", tag("summary", t("As the agent gave it")), arguments(action))
    return [_labelled(layout.rest, action), _preview(preview, layout.path), given]


def arguments(action: Action) -> Part:
    match layout_of(action.name, action.args):
        case TextChange() as change:
            return [_labelled(change.rest, action), _change(change)]
        case Code() as given:
            return [_labelled(given.rest, action), _code(given, action)]
        case Mail(rest=headers, body=body):
            return tag("div.mail", _labelled(headers, action), safe_html.value(body))
    return _labelled(action.args, action) or tag("p.quiet", t("It takes no arguments."))


def past_call(tool: str, args: Json) -> Part:
    """Lay out a call of the conversation or the trail as its review was."""
    return arguments(Action(tool, args, ())) if args else None


def _labelled(args: Mapping[str, Any], action: Action) -> Html | None:
    """Render arguments under the schema's titles, or their names if two titles are the same."""
    declared = schemas.properties(action.schema or {}, None)
    titled = {schemas.title(name, declared.get(name)): value for name, value in args.items()}
    return safe_html.fields(titled if len(titled) == len(args) else args) if args else None


def _change(change: TextChange) -> Part:
    return [
        [safe_html.fields(each.rest), code.diff(diffs.between(each.old, each.new), change.path)]
        for each in change.replacements
    ]


def _code(given: Code, action: Action) -> Part:
    replaces = t("If this writes over a file that exists, all that is in it now is lost.")
    writes = given.path and not action.preview and "append" not in action.name.lower()
    return [
        tag("p.quiet", replaces) if writes else None,
        code.block(given.text, given.language, given.path),
    ]


def _preview(preview: Preview | None, path: str = "") -> Part:
    if not preview:
        return None
    summary = translated(preview.summary)
    counted = preview.rows is not None and preview.tables and not preview.parts[1:]
    if counted and preview.kind != "SELECT":
        facts = {"kind": preview.kind, "tables": ", ".join(preview.tables), "count": preview.rows}
        summary = t("{kind} on {tables}. Rows it would touch: {count:,}", **facts)
    count = len(preview.sample)
    partly = count and (preview.rows or 0) > count and not preview.parts[1:]
    some = plural("{count} of them is shown.", "{count} of them are shown.", count)
    return [
        tag("div.summary", safe_html.value(summary)),
        preview.diff and code.diff(diffs.parse_unified(preview.diff), path),
        _rows(preview) if count else None,
        tag("p.quiet", translated(some)) if partly else None,
    ]


def _rows(preview: Preview) -> Html:
    """Render the sample rows. A value that would change is struck through, before its new one."""
    columns = {name: None for row in preview.sample for name in row}

    def cell(name: str, row: Mapping[str, Any], change: Mapping[str, Any]) -> Part:
        old = safe_html.pretty(row.get(name, ""))
        if name in change and change[name] != row.get(name):
            return [tag("del", old), " → ", tag("ins", safe_html.pretty(change[name]))]
        return old

    pairs = zip(preview.sample, [*preview.after, *[{}] * len(preview.sample)], strict=False)
    return safe_html.table(columns, ([cell(name, *pair) for name in columns] for pair in pairs))
