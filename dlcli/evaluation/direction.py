"""Which way a metric is better."""

import re

_LOWER_IS_BETTER = re.compile(
    r"(loss|error|entropy|hinge|poisson|divergence|false_\w+|(^|_)(r?mse|mae|mape|msle|[bc]?ce|scce|kld))(_\d+)?$"
)


def lower_is_better(name: str) -> bool:
    return bool(_LOWER_IS_BETTER.search(name.lower()))
