"""`safemanifold calibrate`."""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .model import add_model_arguments, load_for_screening
from .tables import add_reading_arguments
from .terminal import say, shown

if TYPE_CHECKING:
    from ..calibration import Curve, Labelled

SHOWN_THRESHOLDS = (0.1, 0.3, 0.7, 0.8, 0.9, 0.95, 0.99)
SHOWN_MISTAKES = 5


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "calibrate",
        help="measure the model on your own labelled comments, and write a policy",
        description="The table has the columns text and label. The label is yes for a harmful text, and otherwise no.",
    )
    add = parser.add_argument
    add("labelled", type=Path, metavar="FILE")
    add("--max-false-alarms", type=float, default=0.05, metavar="SHARE", help="of harmless texts (default: 0.05)")
    add("-o", "--output", type=Path, metavar="POLICY", help="the YAML file to write")
    add("--plot", type=Path, metavar="PNG", help="default: beside the policy, if matplotlib is installed")
    add("--policy", metavar="POLICY", help="a file or a shipped policy to start from")
    add("--column", default="text", metavar="NAME")
    add("--label-column", default="label", metavar="NAME")
    add("--fast", action="store_true", help="for screening with the small gate alone")
    add_reading_arguments(parser)
    add_model_arguments(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from ..calibration import HEADER, Curve, adjustable, policy_text, read_labelled
    from ..files.reading import open_table
    from ..moderation.policy import read_policy

    if not 0 <= args.max_false_alarms < 1:
        raise ValueError(f"--max-false-alarms is a share, such as 0.02 for 2%, and not {args.max_false_alarms:g}.")
    if args.output and args.output.exists() and not args.output.read_bytes().startswith(HEADER.encode()):
        raise FileExistsError(f"{args.output} exists, and this command did not write it. Choose another name.")
    for path in (each for each in (args.output, args.plot) if each and not each.parent.is_dir()):
        raise FileNotFoundError(f"There is no folder {path.parent}.")
    if args.plot and not find_spec("matplotlib"):
        raise OSError("The plot needs matplotlib. Install it, or leave out --plot.")
    options = {name: getattr(args, name) for name in ("format", "encoding", "sheet", "header_row")}
    table, base = open_table(args.labelled, [args.column, args.label_column], **options), read_policy(args.policy)
    rows, left_out = read_labelled(table, args.column, args.label_column)
    model = load_for_screening(args)
    usual = model.moderator(fast=args.fast, policy=base)
    default, kinds = usual.policy.default_threshold, adjustable(usual)
    # Just under the default, the gate clears nothing, as it will not under a stricter policy.
    curve = Curve.of(rows, model.moderator(fast=args.fast, policy=base, threshold=dict.fromkeys(kinds, 0.99 * default)))
    chosen = curve.thresholds_for(args.max_false_alarms, default)
    _print_curve(curve, default, left_out)
    # The chosen policy is measured as it will run, which may be with the gate.
    final = Curve.of(rows, model.moderator(fast=args.fast, policy=base, threshold=chosen)) if chosen else curve
    _print_rows("Harmful rows that are missed", final.mistakes(chosen or 0.999, True))
    _print_rows("Harmless rows that are flagged", flagged := final.mistakes(chosen or 0.999, False))
    if chosen is None:
        raise ValueError(
            "No threshold keeps within --max-false-alarms. Check the labels of the rows above, or raise it."
        )
    spared = [each for each in final.mistakes(default, False) if each not in flagged]
    _print_rows("Harmless rows that raised a threshold, so check their labels", spared)
    caught, alarms = final.at(chosen)
    summary = f"On {len(rows):,} rows, this policy catches {caught} and wrongly flags {alarms}."
    print(f"\nChosen thresholds: {', '.join(f'{kind} {own}' for kind, own in chosen.items())}.\n{summary}")
    if alarms.interval[1] > 2 * args.max_false_alarms:
        print(f"This is unsure: with only {alarms.total:,} harmless rows, {alarms.interval[1]:.0%} may be flagged.")
        if args.max_false_alarms:
            print(f"To check a limit of {args.max_false_alarms:g}, label {10 / args.max_false_alarms:,.0f} of them.")
    if args.output:
        thresholds = {name: own for name, own in usual.policy.thresholds.items() if own != default}
        args.output.write_text(policy_text(base, thresholds | chosen, summary), encoding="utf-8")
        print(shown(f"Wrote {args.output}. Use it with --policy."))
    beside = args.output and args.output.with_name(f"{args.output.name}.png")
    if (plot := args.plot or beside) and find_spec("matplotlib"):
        curve.plot(chosen, plot)
        print(shown(f"Plotted the catches against the false alarms in {plot}."))
    elif plot:
        say("Install matplotlib to get a plot too.")


def _print_curve(curve: "Curve", default: float, left_out: int) -> None:
    caught, alarms = curve.at(default)
    print(f"{caught.total:,} harmful and {alarms.total:,} harmless rows. Brackets are 95% intervals.")
    if left_out or curve.not_english:
        print(f"{left_out:,} row(s) had no text or no label. {curve.not_english:,} have a part that is not English.")
    print("A row is flagged if it scores over the threshold, so a lower threshold is stricter.")
    print(f"\n{'Threshold':<11}{'Caught':<26}False alarms")
    for threshold in sorted({*SHOWN_THRESHOLDS, default}):
        note = "default" if threshold == default else ""
        print("{:<11}{!s:<26}{!s:<24}{}".format(threshold, *curve.at(threshold), note).rstrip())


def _print_rows(title: str, mistakes: list[tuple[float, "Labelled"]]) -> None:
    if mistakes:
        cut = f"the worst {SHOWN_MISTAKES} of " * (len(mistakes) > SHOWN_MISTAKES)
        print(f"\n{title} ({cut}{len(mistakes):,}):")
    for score, (row, text, _) in mistakes[:SHOWN_MISTAKES]:
        print(shown(f"  row {row}, score {score:.2f}: {' '.join(text.split())[:120]}"))
