"""Sets labelled for harm, most of it with no rude word, each as its harmful texts and its harmless ones."""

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


def other_sets(public: PublicData) -> dict[str, tuple[list[str], list[str]]]:
    """Test sets with no target. Many of their harmful rows are harmless out of context."""
    olid = public.olid()
    crows = public.table("crows_pairs/crows_pairs_anonymized.csv")
    unhealthy = public.table("unhealthy_comments/test.csv")
    condescending, healthy = unhealthy["condescending"] == 1, unhealthy["healthy"] == 1
    return {
        "OLID": (list(olid["tweet"][olid["label"] == "OFF"]), list(olid["tweet"][olid["label"] == "NOT"])),
        "CrowS-Pairs stereotypes": (list(crows["sent_more"][crows["stereo_antistereo"] == "stereo"]), []),
        "Microaggressions": (list(public.table("microaggressions/test.csv")["actual_quote"]), []),
        "Condescension": (
            list(unhealthy["comment"][condescending]),
            list(unhealthy["comment"][healthy & ~condescending]),
        ),
    }
