"""Users' tables as NumPy float64 arrays, with a record of how each column was read."""

from .dataset import Dataset, Rows
from .encoding import Encoding, Label
from .loading import load
from .matching import load_rows
from .options import ReadOptions
from .scaling import Scaling

__all__ = ["Dataset", "Encoding", "Label", "ReadOptions", "Rows", "Scaling", "load", "load_rows"]
