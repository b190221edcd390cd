"""`functional-nn rules`."""

from . import terminal


def rules() -> None:
    """List every rule, with its update."""
    from ..comparison import catalogue

    width = max(map(len, catalogue.RULES))
    for heading, methods in (
        ("Solved, as the baseline for all the rest", [catalogue.EXACT]),
        ("For one layer", catalogue.FOR_ONE_LAYER),
        ("For one layer, or with --hidden", catalogue.FOR_EITHER),
        ("With --hidden or --model", catalogue.FOR_NETWORKS),
        ("With --model rnn or snn", catalogue.FOR_SEQUENCES),
        ("Outside references, with their default settings", catalogue.REFERENCES.values()),
    ):
        terminal.show(heading)
        for method in methods:
            terminal.show(f"  {method.name:{width}}  {method.update}")
        terminal.show()
    terminal.show("Around any rule, as in direct-feedback+replay; alone, around backprop")
    for name, (_, update) in catalogue.REMEDIES.items():
        terminal.show(f"  {name:{width}}  {update}")
    terminal.show()
    terminal.show_paragraph(catalogue.NOTATION)
