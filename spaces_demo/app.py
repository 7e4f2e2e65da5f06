"""The Space's entry point. `safemanifold push --space` uploads it beside a copy of the package."""

from importlib.util import find_spec

if find_spec("spaces"):
    import spaces  # ZeroGPU has to be set up before torch looks for a GPU

import torch

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.demo.page import launch

if __name__ == "__main__":
    pipe = SafeManifoldPipeline.from_pretrained(device_map="cuda" if torch.cuda.is_available() else "cpu")
    launch(pipe, on_gpu=spaces.GPU if find_spec("spaces") else None)  # elsewhere than on ZeroGPU, that does nothing
