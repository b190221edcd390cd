"""Learning rules: each turns a batch into something shaped like a gradient."""

from ..tracing.blocks import Block
from ..tracing.products import Product
from .consolidation import EWC, SynapticIntelligence
from .continual_backprop import ContinualBackprop
from .direct_feedback import DRTP, DirectFeedback
from .equilibrium import EquilibriumPropagation
from .feedback import (
    FeedbackAlignment,
    KolenPollack,
    SignSymmetry,
    WeightMirror,
)
from .forward_forward import ForwardForward
from .freezing import FreezeWeights
from .gradient import Backprop, Frozen
from .hebbian import KrotovHopfield, Oja, PolynomialPlasticity, Sanger
from .layerwise import activities, feedback_matrices, walk_back
from .local_loss import LocalLoss
from .one_layer import AdaTron, AveragedPerceptron, Hebb, PassiveAggressive, Perceptron
from .pepita import PEPITA
from .perturbation import ForwardGradient, NodePerturbation, WeightPerturbation
from .predictive_coding import PredictiveCoding
from .replay import Replay
from .rule import Rule, Trained
from .second_order import KFAC, GaussNewton
from .structure import blocks, feedback_gradient, products
from .target_propagation import SimplifiedTargetPropagation, TargetPropagation
from .through_time import RFLO, RTRL, UORO, EProp, TruncatedBPTT

__all__ = [
    "DRTP",
    "EWC",
    "KFAC",
    "PEPITA",
    "RFLO",
    "RTRL",
    "UORO",
    "AdaTron",
    "AveragedPerceptron",
    "Backprop",
    "Block",
    "ContinualBackprop",
    "DirectFeedback",
    "EProp",
    "EquilibriumPropagation",
    "FeedbackAlignment",
    "ForwardForward",
    "ForwardGradient",
    "FreezeWeights",
    "Frozen",
    "GaussNewton",
    "Hebb",
    "KolenPollack",
    "KrotovHopfield",
    "LocalLoss",
    "NodePerturbation",
    "Oja",
    "PassiveAggressive",
    "Perceptron",
    "PolynomialPlasticity",
    "PredictiveCoding",
    "Product",
    "Replay",
    "Rule",
    "Sanger",
    "SignSymmetry",
    "SimplifiedTargetPropagation",
    "SynapticIntelligence",
    "TargetPropagation",
    "Trained",
    "TruncatedBPTT",
    "WeightMirror",
    "WeightPerturbation",
    "activities",
    "blocks",
    "feedback_gradient",
    "feedback_matrices",
    "products",
    "walk_back",
]
