"""Lays a model's graph out in ranks, for the report to draw as SVG."""

from typing import Any

WIDTH, HEIGHT, GAP_X, GAP_Y = 230, 40, 26, 20
MAX_NODES = 120


def lay_out(layers: list[dict[str, Any]]) -> dict[str, Any]:
    """`layers` are in the order of the config, so each comes after those it reads."""
    shown, ranks = layers[:MAX_NODES], dict[str, int]()
    for layer in shown:
        ranks[layer["name"]] = 1 + max((ranks[source] for source in layer["from"]), default=-1)
    rows: dict[int, list[str]] = {}
    for name, rank in ranks.items():
        rows.setdefault(rank, []).append(name)
    width = max(map(len, rows.values())) * (WIDTH + GAP_X)
    centres: dict[str, float] = {}
    sources = {layer["name"]: layer["from"] for layer in shown}
    for rank in sorted(rows):
        names = sorted(
            rows[rank], key=lambda name: sum(centres[source] for source in sources[name]) / max(len(sources[name]), 1)
        )
        centres |= {
            name: width / 2 + (index - (len(names) - 1) / 2) * (WIDTH + GAP_X) for index, name in enumerate(names)
        }
    edges, skips = [], 0
    for layer in shown:
        x2, y2 = centres[layer["name"]], ranks[layer["name"]] * (HEIGHT + GAP_Y)
        for source in layer["from"]:
            x1, y1 = centres[source], ranks[source] * (HEIGHT + GAP_Y) + HEIGHT
            span = ranks[layer["name"]] - ranks[source]
            if span == 1:
                edges.append(f"M{x1},{y1} C{x1},{y2} {x2},{y1} {x2},{y2 - 2}")
                continue
            side = -1 if x1 < width / 2 else 1  # around the boxes between
            bend, skips = width / 2 + side * (width / 2 + min(20 + 6 * span, 110)), 1
            start, end = x1 + side * WIDTH / 2, x2 + side * (WIDTH / 2 + 2)
            edges.append(f"M{start},{y1 - HEIGHT / 2} C{bend},{y1} {bend},{y2} {end},{y2 + HEIGHT / 2}")
    margin = 4 + 96 * skips
    return {
        "nodes": [
            layer | {"x": centres[layer["name"]] - WIDTH / 2, "y": ranks[layer["name"]] * (HEIGHT + GAP_Y)}
            for layer in shown
        ],
        "edges": edges,
        "box": (-margin, -2, width + 2 * margin, len(rows) * (HEIGHT + GAP_Y) - GAP_Y + 4),
        "size": (WIDTH, HEIGHT),
        "hidden": len(layers) - len(shown),
    }
