"""The metrics, as `evaluate` modules. `evaluate.load(metric_path("meaning"))` loads one without the Hub."""

from pathlib import Path


def metric_path(name: str) -> str:
    path = Path(__file__).with_name(f"{name}.py")
    if not path.is_file():
        raise ValueError(f"There is no metric {name!r}.")
    return str(path)
