"""`python -m safemanifold_hf.backend.onnx` makes the graphs that ship in `graphs/` again."""

import shutil

from .engine import GRAPHS
from .export import export
from .sessions import SHIPPED, graph_name, settings_of
from .weights import bundled_parts

if __name__ == "__main__":
    parts = bundled_parts()
    shutil.rmtree(SHIPPED, ignore_errors=True)
    SHIPPED.mkdir()
    for kind, names in GRAPHS.values():
        own = settings_of({name: parts[name] for name in names})
        (SHIPPED / graph_name(kind, own)).write_bytes(export(kind, own))
