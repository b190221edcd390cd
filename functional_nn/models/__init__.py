"""Models as pure `init` and `apply` functions over parameter pytrees."""

from ..tracing.marks import cut
from .adapters import from_equinox, from_linen, from_nnx
from .attention import Attention, PositionEmbedding, TransformerBlock
from .cells import Cell, GRUCell, LowPassCell
from .cuts import WithCuts
from .layers import Activation, AveragePool, Conv, Dense, Embedding, Flatten, MaxPool
from .model import Functions, Model, Params, Statistics
from .normalisation import BatchNorm, Dropout, LayerNorm
from .padding import pad_sequences
from .recurrent import Recurrent
from .sequences import LastStep, MeanOverSteps, RepeatSteps
from .sequential import Residual, Sequential, linear, mlp
from .spiking import LIFCell

__all__ = [
    "Activation",
    "Attention",
    "AveragePool",
    "BatchNorm",
    "Cell",
    "Conv",
    "Dense",
    "Dropout",
    "Embedding",
    "Flatten",
    "Functions",
    "GRUCell",
    "LIFCell",
    "LastStep",
    "LayerNorm",
    "LowPassCell",
    "MaxPool",
    "MeanOverSteps",
    "Model",
    "Params",
    "PositionEmbedding",
    "Recurrent",
    "RepeatSteps",
    "Residual",
    "Sequential",
    "Statistics",
    "TransformerBlock",
    "WithCuts",
    "cut",
    "from_equinox",
    "from_linen",
    "from_nnx",
    "linear",
    "mlp",
    "pad_sequences",
]
