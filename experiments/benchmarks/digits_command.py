"""The whole command on digits with `--hidden 16,16 --repeats 1`, beside `MLPClassifier`."""

from .command import compare, run
from .harness import Work

ONCE = ("ours", "five_rules", "scikit_learn")
_OPTIONS = "--hidden", "16,16", "--repeats", "1"
_FIVE = "backprop,feedback-alignment,direct-feedback,sign-symmetry,frozen"


def ours() -> Work:
    return lambda: compare("digits", *_OPTIONS)


def five_rules() -> Work:
    return lambda: compare("digits", *_OPTIONS, "--rules", _FIVE)


def scikit_learn() -> Work:
    return lambda: run(f"{__package__}.mlp_script", cache="")
