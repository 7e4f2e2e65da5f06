"""The trained components. They know tensors and token ids, and nothing of text.

Shapes: `B` sentences, `L` source tokens, `F` the backbone's width, `D` the latent width.
Saved pipelines record these modules' paths, so a class cannot move without a new format version.
"""

from .adapter import Adapter
from .denoiser import Denoiser
from .gate import Gate
from .gppnet import GPPNet
from .guard import Guard
from .helpfulness import HelpfulnessHead
from .manifold import SafeManifold
from .reconstruction import ReconstructionNetwork

__all__ = ["Adapter", "Denoiser", "GPPNet", "Gate", "Guard", "HelpfulnessHead", "ReconstructionNetwork", "SafeManifold"]
