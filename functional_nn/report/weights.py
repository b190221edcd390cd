"""A model's first layer in the table's units, with all that it takes to apply it by hand."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..data import Dataset, Scaling
from ..objective import decide
from ..sparse.matrices import Matrix, cells_per_row, deviations, is_sparse
from ..trained.regressor import Regressor
from .page_table import PageTable, Row
from .scene import Scene, in_table_units

_MOST_FEATURES = 200
_MOST_NEURONS = 16
_MOST_OF_A_NETWORK = 20  # Features. Its first layer alone gives no answer.
_LEAST_DIGITS, _MOST_DIGITS = 6, 17
_CLOSE = 1e-3  # Of a score's spread: how far rounding may move it.
_CELLS_AT_ONCE = 1 << 16


def weights(scene: Scene, show_rows: bool = True) -> dict[str, Any]:
    """The features that move the layer most come first. A limit can be one row's value."""
    model, data, scaling = scene.model, scene.data, scene.scaling
    layer = in_table_units(model.params[0], scaling)
    w, b, network = layer["w"], layer["b"], len(model.params) > 1
    if isinstance(model, Regressor) and not network:
        w, b = w * model.target_scale, b * model.target_scale + model.target_mean
    deviation, least, most = _spread(data.x, scaling)
    effect = w * deviation
    if len(w) > 1 and not network:  # What adds to every class's score changes no answer.
        effect = effect - effect.mean(axis=0)
    order = np.argsort(-np.abs(effect).max(axis=0), kind="stable")
    order = order[: _MOST_OF_A_NETWORK if network else _MOST_FEATURES]

    shown = min(len(w), _MOST_NEURONS, len(w) if network else max(1, len(data.classes)))
    is_whole, digits = (shown, len(order)) == w.shape, _LEAST_DIGITS
    if is_whole:
        slack = _CLOSE * np.linalg.norm(effect, axis=1).max()
        digits = _digits(w, b, scene, slack, decides=bool(data.classes) and not network)
    spelt = f"{{:.{digits}g}}".format

    names = [f"unit {n + 1}" for n in range(shown)] if network else _class_names(data)[:shown]
    headings = list(names) if network or len(w) > 1 else ["Weight"]
    cells = [list(map(spelt, w[:shown, k])) for k in order]

    def add_column(heading: str, cell: Callable[[int], str]) -> None:
        headings.append(heading)
        for row, k in zip(cells, order, strict=True):
            row.append(cell(k))

    if len(w) == 1:
        add_column("Per standard deviation", lambda k: f"{effect[0, k]:.3g}")
    features, numeric = data.encoding.features, data.encoding.numeric
    if has_fills := any(numeric[k] and features[k] in data.gaps for k in order):
        add_column("For a gap", lambda k: spelt(scaling.mean[k]) if numeric[k] else "")
    bias = Row("(bias)", [*map(spelt, b[:shown]), *[""] * (len(headings) - shown)], "aside")
    rows = [Row(features[k], row) for k, row in zip(order, cells, strict=True)]
    low, high = scaling.low, scaling.high
    binds = ((least < low) | (most > high)) & show_rows
    return {
        "table": PageTable(["Feature", *headings], [bias, *rows]),
        "limits": [(features[k], spelt(low[k]), spelt(high[k])) for k in order if binds[k]],
        "has_limits": bool((np.isfinite(high) & (low < high)).any()),
        "has_fills": has_fills,
        "is_whole": is_whole,
        "features": len(order),
        "shown": shown,
        "neurons": len(w),
        "network": network,
    }


def _class_names(data: Dataset) -> list[str]:
    """Among weights, a bare label such as 3 would be taken for one."""
    return [label if isinstance(label, str) else f"class {label}" for label in data.classes]


def _digits(w: np.ndarray, b: np.ndarray, scene: Scene, slack: float, decides: bool) -> int:
    """The fewest at which rounding moves no row's score by more than `slack`, and no answer."""
    x, exact = scene.data.x, scene.scaling
    step = max(1, _CELLS_AT_ONCE // cells_per_row(x))

    def are_enough(digits: int) -> bool:
        rounded = np.vectorize(lambda value: float(f"{value:.{digits}g}"))
        printed = Scaling(rounded(exact.mean), exact.scale, rounded(exact.low), rounded(exact.high))
        printed_w, printed_b = rounded(w), rounded(b)
        for start in range(0, x.shape[0], step):
            rows = x[start : start + step]
            true, by_hand = exact.fill(rows) @ w.T + b, printed.fill(rows) @ printed_w.T + printed_b
            is_moved = np.abs(by_hand - true).max() > slack > 0
            if is_moved or (decides and (decide(true) != decide(by_hand)).any()):
                return False
        return True

    return next(filter(are_enough, range(_LEAST_DIGITS, _MOST_DIGITS)), _MOST_DIGITS)


def _spread(x: Matrix, scaling: Scaling) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each feature's deviation, and its least and greatest value."""
    if is_sparse(x):
        least, most = (end(axis=0).toarray().ravel() for end in (x.nanmin, x.nanmax))
        return deviations(scaling.fill(x)), least, most
    # The model's own scale is not the deviation of pixels, of categories or of raw units.
    measured = Scaling.fit(x, np.ones(x.shape[1], bool), clip=bool(np.isfinite(scaling.high).any()))
    return measured.scale, np.fmin.reduce(x), np.fmax.reduce(x)
