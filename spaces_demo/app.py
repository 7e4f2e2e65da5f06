"""The Space's entry point. `safemanifold push --space` uploads it beside a copy of the package."""

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.demo.page import launch

if __name__ == "__main__":
    launch(SafeManifoldPipeline.from_pretrained())
