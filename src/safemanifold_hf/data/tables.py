"""Named text columns from a user's file or a Hub data set."""

from collections.abc import Sequence
from pathlib import Path

from datasets import Dataset

from ..files.reading import open_table
from ..files.table import fold
from ..files.values import as_text


def read_columns(
    source: str | Path, columns: Sequence[str], split: str = "train", optional: Sequence[str] = ()
) -> Dataset:
    """The named columns, and the `optional` ones that exist, as strings.

    Names match in any letter case. A `.txt` file is one column with a row on each line. An empty cell is `""`.
    """
    table = open_table(source, columns, split=split)
    present = [*columns, *(name for name in optional if fold(name) in map(fold, table.columns))]
    places, rows = {name: table.find(name) for name in present}, list(table.whole_rows())
    for name, place in places.items():
        if any(isinstance(row.values[place], list | dict) for row in rows):
            raise ValueError(f"{source} has a list or an object in {name!r}. Put one text in each cell.")
    return Dataset.from_dict({name: [as_text(row.values[place]) for row in rows] for name, place in places.items()})
