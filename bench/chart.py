"""Draws the README's bar chart as SVG."""

from html import escape
from typing import NamedTuple

WIDTH, LEFT, LONGEST_BAR, ROW = 780, 330, 280, 26


class Pair(NamedTuple):
    title: str
    ours: float
    theirs: float


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def draw(pairs: list[Pair], rival: str, processor: str) -> str:
    """One bar for each pair: how many times as many URLs we serve with the same CPU."""
    scale = LONGEST_BAR / max(1, *(pair.theirs / pair.ours for pair in pairs))
    title = f"URLs for each second of server CPU, as a multiple of {rival} (more is better)"
    shapes = [text(16, 28, title, 'font-weight="bold"')]
    y = 44
    for pair in pairs:
        ratio = pair.theirs / pair.ours
        colour = "#1a7f5a" if ratio >= 1 else "#b5562b"
        label = f"{ratio:.2g}\N{MULTIPLICATION SIGN}, {pair.ours:,.0f} ns a URL"
        shapes += [
            text(LEFT - 10, y + 15, pair.title, 'text-anchor="end"'),
            f'<rect x="{LEFT}" y="{y}" width="{ratio * scale:.1f}" height="20" fill="{colour}"/>',
            text(LEFT + max(ratio, 1) * scale + 8, y + 15, label),
        ]
        y += ROW
    shapes += [
        f'<path d="M{LEFT + scale:.1f} 40V{y}" stroke="#1f2328" stroke-dasharray="3"/>',
        text(LEFT + scale, y + 16, rival, 'text-anchor="middle"'),
        text(WIDTH - 16, y + 16, processor, 'text-anchor="end"'),
    ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 28}"'
            ' font-family="sans-serif" font-size="13" fill="#1f2328">',
            '<rect width="100%" height="100%" rx="6" fill="#ffffff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
