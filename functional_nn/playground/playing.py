"""`play`: the playground in a notebook."""

from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .session import Session

if TYPE_CHECKING:
    from .widget import Playground


def play(
    data: Any = None,
    *,
    rules: Any = None,
    hidden: Any = None,
    activation: str = "tanh",
    optimizer: str = "sgd",
    batch_size: int = 1,
    seed: int = 0,
    **options: Any,
) -> "Playground":
    """Race rules live in a notebook. It needs the extra `notebook`.

    Args:
        data: any table that `data.load` takes, or a preset such as "xor"; by default "blobs".
        rules: up to four, as for `compare`: names, your own rules, or a dict that names them.
        hidden: the widths of up to four hidden layers. The page can change this and the next four.
        activation: of the hidden layers.
        optimizer: "sgd", "adam" or "rmsprop".
        batch_size: the rows of one step.
        seed: for the starting weights and the order of rows.
        options: those of `data.load`, such as `target` and `test`.

    Returns:
        A widget, which a notebook shows. Its `model(rule)` and `script(rule)` give what the page
        offers to download.

    Example:
        >>> playground = fnn.play("and", rules="perceptron")
        >>> playground.model().classes
        (0, 1)
    """
    try:
        from .widget import Playground
    except ImportError as error:
        raise InputError(
            "In a notebook the playground needs anywidget. Run `pip install anywidget`, or install "
            "functional-nn with its extra [notebook]. `functional-nn play` works without it."
        ) from error
    how = {"activation": activation, "optimizer": optimizer, "batch_size": batch_size, "seed": seed}
    return Playground(Session(data, rules, options, hidden=hidden, **how))
