"""Lays a model's graph out in ranks, for the report to draw as SVG."""

from dataclasses import dataclass

from dlcli.rundir.model_summary import LayerSummary

MAX_NODES = 120
# In pixels.
WIDTH = 230
HEIGHT = 40
GAP_X = 26
GAP_Y = 20
ARROW_GAP = 2  # between an edge's end and its box
MARGIN = 4
SKIP_MARGIN = 96  # more on each side, where edges go around boxes
# How far outside the diagram such an edge's control points lie: the longer the edge, the further.
BEND = 20
BEND_PER_RANK = 6
MAX_BEND = 110

Sources = dict[str, list[str]]  # for each layer, those that it reads


class DiagramNode(LayerSummary):
    """A layer, with the top left corner of its box."""

    x: float
    y: int


@dataclass(frozen=True)
class Diagram:
    """All that the report's SVG draws."""

    nodes: list[DiagramNode]
    edges: list[str]  # SVG paths
    box: tuple[int, int, int, int]  # the SVG's viewBox: left, top, width and height
    size: tuple[int, int]  # of each node's box
    hidden: int  # how many layers are left out


@dataclass(frozen=True)
class _Box:
    """Where one layer is drawn."""

    rank: int
    centre: float

    @property
    def top(self) -> int:
        return self.rank * (HEIGHT + GAP_Y)


def lay_out(layers: list[LayerSummary]) -> Diagram:
    """`layers` are in the order of the config, so each comes after those it reads."""
    shown = layers[:MAX_NODES]
    sources = {layer["name"]: layer["from"] for layer in shown}
    rows = _rows(sources)
    width = max(map(len, rows)) * (WIDTH + GAP_X)
    height = len(rows) * (HEIGHT + GAP_Y) - GAP_Y
    boxes = _place_boxes(rows, sources, width)
    nodes: list[DiagramNode] = []
    edges = []
    margin = MARGIN
    for layer in shown:
        box = boxes[layer["name"]]
        nodes.append({**layer, "x": box.centre - WIDTH / 2, "y": box.top})
        for name in layer["from"]:
            source = boxes[name]
            if box.rank == source.rank + 1:
                edges.append(_direct_edge(source, box))
            else:
                edges.append(_skip_edge(source, box, width))
                margin = MARGIN + SKIP_MARGIN
    return Diagram(
        nodes=nodes,
        edges=edges,
        box=(-margin, -MARGIN // 2, width + 2 * margin, height + MARGIN),
        size=(WIDTH, HEIGHT),
        hidden=len(layers) - len(shown),
    )


def _rows(sources: Sources) -> list[list[str]]:
    """The layers of each rank. A layer goes one rank below the lowest that it reads."""
    ranks: dict[str, int] = {}
    rows: list[list[str]] = []
    for name, inputs in sources.items():
        rank = max((ranks[source] + 1 for source in inputs), default=0)
        ranks[name] = rank
        if rank == len(rows):
            rows.append([])
        rows[rank].append(name)
    return rows


def _place_boxes(rows: list[list[str]], sources: Sources, width: int) -> dict[str, _Box]:
    """Each row is centred, and in the order of its layers' sources, so that few edges cross."""
    boxes: dict[str, _Box] = {}

    def centre_of_sources(name: str) -> float:
        centres = [boxes[source].centre for source in sources[name]]
        return sum(centres) / max(len(centres), 1)

    for rank, row in enumerate(rows):
        middle = (len(row) - 1) / 2
        for index, name in enumerate(sorted(row, key=centre_of_sources)):
            boxes[name] = _Box(rank, width / 2 + (index - middle) * (WIDTH + GAP_X))
    return boxes


def _direct_edge(source: _Box, target: _Box) -> str:
    """An SVG path from the bottom of a box to the top of one in the next rank."""
    bottom = source.top + HEIGHT
    controls = f"{source.centre},{target.top} {target.centre},{bottom}"
    return f"M{source.centre},{bottom} C{controls} {target.centre},{target.top - ARROW_GAP}"


def _skip_edge(source: _Box, target: _Box, width: int) -> str:
    """An SVG path from the side of one box to the side of another, around the ranks between."""
    middle = width / 2
    side = -1 if source.centre < middle else 1
    reach = min(BEND + BEND_PER_RANK * (target.rank - source.rank), MAX_BEND)
    bend = middle + side * (middle + reach)
    start = f"{source.centre + side * WIDTH / 2},{source.top + HEIGHT / 2}"
    end = f"{target.centre + side * (WIDTH / 2 + ARROW_GAP)},{target.top + HEIGHT / 2}"
    return f"M{start} C{bend},{source.top + HEIGHT} {bend},{target.top} {end}"
