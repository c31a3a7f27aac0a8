"""The parts of a page. All text is escaped here, since much of it comes from mail."""

from collections.abc import Iterable, Sequence
from html import escape

from spamnb.errors import printable

SPAM, HAM, GUIDE = "#c2410c", "#1d4ed8", "#6b7280"
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.4 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: break-word }
h2 { font-size: 1.05rem; margin: 1.4rem 0 .3rem } figure { margin: 0 } p { max-width: 46rem }
section { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr));
  gap: 0 2rem }
div { overflow-x: auto } table { border-collapse: collapse }
td, th { text-align: left; vertical-align: top; padding: .2rem 1.2rem .2rem 0 }
tr + tr { border-top: 1px solid #e5e7eb } .long { overflow-wrap: anywhere; min-width: 9rem }
text { font-size: 12px; fill: #374151 } .grid { stroke: #e5e7eb }
polyline { fill: none; stroke-width: 2; stroke-linecap: round }
@media (max-width: 30rem) { td, th { font-size: 13px; padding-right: .5rem } }
</style>"""
_LONG_CHARS = 22


def page(title: str, *parts: str) -> str:
    return "\n".join([_HEAD, _tag("title", title), _tag("h1", title), *parts, "</html>\n"])


def heading(text: str) -> str:
    return _tag("h2", text)


def paragraphs(*texts: str) -> str:
    return "".join(_tag("p", text) for text in texts)


def side_by_side(*charts: str) -> str:
    return f"<section>{''.join(charts)}</section>"


def table(names: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["".join(_tag("th", name) for name in names)] if names else []
    lines += ("".join(map(_cell, cells)) for cells in rows)
    return f"<div><table><tr>{'<tr>'.join(lines)}</table></div>"


def _cell(value: object) -> str:
    text = str(value)
    return _tag("td", text, ' class="long"' if len(text) > _LONG_CHARS else "")


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(printable(text))}</{name}>"
