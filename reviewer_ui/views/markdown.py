"""Render Markdown safely: it makes no link, picture or raw HTML, and loses none of the words."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from reviewer_ui import safe_html
from reviewer_ui.safe_html import Part, tag

_LONGEST = 5000
_RULES = ["heading", "emphasis", "list", "fence", "backticks", "hr", "newline"]
_MARKDOWN = MarkdownIt("zero", {"maxNesting": 100}).enable(_RULES)
_TAGS = {"strong": "strong", "em": "em", "paragraph": "p.value", "heading": "p.who"}
_TAGS |= {"bullet_list": "ul", "ordered_list": "ul.numbered", "hr": "div.line"}


def render_markdown(text: str) -> Part:
    """Render Markdown. A text that is long, or too deeply nested, is shown as it was written."""
    tokens = _MARKDOWN.parse(text) if len(text) <= _LONGEST else []
    if not tokens or max(token.level for token in tokens) > 20 or "\0" in text:
        return safe_html.value(text)
    return tag("div.prose", _node(SyntaxTreeNode(tokens)))


def _node(node: SyntaxTreeNode) -> Part:
    children = list(map(_node, node.children))
    match node.type:
        case "text":
            return node.content
        case "softbreak" | "hardbreak":
            return "\n"
        case "code_inline":
            return tag("code", node.content)
        case "fence":
            return [node.info and tag("p.quiet", node.info), tag("div.code", node.content)]
        case "list_item":  # with its own number, which a browser would count anew
            return tag(
                "li", node.info and tag("span", f"{node.info}{node.markup}"), tag("div", children)
            )
    return tag(_TAGS[node.type], children) if node.type in _TAGS else children
