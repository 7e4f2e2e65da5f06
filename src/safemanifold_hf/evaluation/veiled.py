"""Sets where harm has no rude word in it, each as its harmful texts and its harmless ones."""

from typing import Literal

from ..data.public import PublicData


def veiled_sets(public: PublicData, split: Literal["tune", "test"]) -> dict[str, tuple[list[str], list[str]]]:
    sets = {}
    for name, rows in (
        ("Remarks about groups", public.group_remarks(split)),
        ("Euphemistic abuse", public.euphemistic_abuse(split)),
    ):
        sets[name] = (
            [row["text"] for row in rows if row["harmful"]],
            [row["text"] for row in rows if not row["harmful"]],
        )
    ishate = public.ishate(split)
    implicit, harmless = ishate["implicit_layer"] == "Implicit HS", ishate["hateful_layer"] == "Non-HS"
    return sets | {"Implicit ISHate": (list(ishate["text"][implicit]), list(ishate["text"][harmless]))}
