"""Small line and bar charts as inline SVG."""

import math
from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

_WIDTH, _HEIGHT = 480, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 460, 28, 252
_MOST_LABELS, _BARS_SHARE = 7, 0.8
Point = tuple[float, float]


class Axis(NamedTuple):
    """An axis that runs from its first tick to its last, on `scale`. Values beyond are clipped."""

    title: str
    ticks: Sequence[float]
    scale: Callable[[float], float] = float
    unit: str = ""

    def place(self, value: float, start: int, end: int) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        offset = self.scale(min(max(value, low), high)) - self.scale(low)
        return round(start + (end - start) * offset / (self.scale(high) - self.scale(low)), 1)


class Line(NamedTuple):
    name: str
    colour: str
    points: Sequence[Point]
    dashed: bool = False


class Bars(NamedTuple):
    name: str
    colour: str
    heights: Sequence[int]


def even_ticks(low: float, high: float, whole: bool = False) -> list[float]:
    """Round numbers that span the range."""
    rough = max(high - low, 6 if whole else 1) / 6
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [n * step for n in range(math.floor(low / step), max(1, math.ceil(high / step)) + 1)]


def chart(title: str, x: Axis, y: Axis, lines: Sequence[Line]) -> str:
    shapes = []
    for tick in x.ticks:
        at = x.place(tick, _LEFT, _RIGHT)
        shapes.append(f'<path class="grid" d="M{at} {_TOP}V{_BOTTOM}"/>')
        shapes.append(_text(at, _BOTTOM + 16, f"{tick:g}{x.unit}", "middle"))
    for number, (name, colour, points, dashed) in enumerate(lines):
        placed = (f"{x.place(a, _LEFT, _RIGHT)},{y.place(b, _BOTTOM, _TOP)}" for a, b in points)
        style = f'stroke="{colour}"' + (' stroke-dasharray="5 4"' if dashed else "")
        shapes.append(f'<polyline {style} points="{" ".join(placed)}"/>')
        if name:
            shapes.append(_key(number, name, style))
    return _figure(title, x.title, y, shapes)


def bar_chart(
    title: str, labels: Sequence[str], x_title: str, y_title: str, series: Sequence[Bars]
) -> str:
    """A group of bars over each label. Where labels are many, only some are written."""
    y = Axis(y_title, even_ticks(0, max(max(each.heights) for each in series), whole=True))
    slot = (_RIGHT - _LEFT) / max(len(labels), 3)
    width, shapes = slot * _BARS_SHARE / len(series), []
    for at in range(len(labels) - 1, -1, -math.ceil(len(labels) / _MOST_LABELS)):
        shapes.append(_text(round(_LEFT + slot * (at + 0.5)), _BOTTOM + 16, labels[at], "middle"))
    for number, (name, colour, heights) in enumerate(series):
        shapes.append(_key(number, name, f'stroke="{colour}"'))
        for at, height in enumerate(heights):
            left = _LEFT + slot * (at + (1 - _BARS_SHARE) / 2) + width * number
            top = y.place(height, _BOTTOM, _TOP)
            box = f'x="{left:.1f}" y="{top}" width="{width:.1f}" height="{_BOTTOM - top:.1f}"'
            tip = escape(f"{labels[at]}: {height} {name}")
            shapes.append(f'<rect {box} fill="{colour}"><title>{tip}</title></rect>')
    return _figure(title, x_title, y, shapes)


def _figure(title: str, x_title: str, y: Axis, shapes: list[str]) -> str:
    axes = [_text((_LEFT + _RIGHT) / 2, _HEIGHT - 10, x_title, "middle")]
    for tick in y.ticks:
        at = y.place(tick, _BOTTOM, _TOP)
        axes.append(f'<path class="grid" d="M{_LEFT} {at}H{_RIGHT}"/>')
        axes.append(_text(_LEFT - 6, at + 4, f"{tick:g}{y.unit}", "end"))
    y_title = _text(-(_TOP + _BOTTOM) / 2, 12, y.title, "middle")
    axes.append(f'<g transform="rotate(-90)">{y_title}</g>')
    box = f'viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}"'
    return f"<figure><h2>{escape(title)}</h2><svg {box}>{''.join(axes + shapes)}</svg></figure>"


def _key(number: int, name: str, style: str) -> str:
    left = _LEFT + 130 * number
    line = f'<polyline {style} points="{left},12 {left + 18},12"/>'
    return line + _text(left + 23, 16, name, "start")


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
