"""The public data sets: where their files are, how each is read, and which part is held out."""

import csv
import hashlib
import html
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from datasets import Dataset, DownloadConfig, DownloadManager

from ..text.sentences import sentence_spans
from ..text.words import bare
from .comments import real_comments
from .holistic_bias import GroupSentence, group_sentences
from .ordering import stable_order
from .written import CONTRAST_TEST, DIALECT_TEST, SAFETY, read_rows, texts_of

Split = Literal["train", "tune", "test"]
UPSTREAM = json.loads(Path(__file__).with_name("upstream.json").read_text(encoding="utf-8"))
PARADETOX_HELD_OUT = 400


def clean_post(text: str) -> str:
    """Without the retweet marks, handles and links that would tell the guard which set a row is from."""
    return " ".join(re.sub(r"\bRT\b|@\w+:?|https?://\S+|<\w+>", " ", html.unescape(text)).split())


def rewrite_set(pairs: Iterable[tuple[str, Iterable[str]]]) -> Dataset:
    """Rows of `source` and `references`, the shape that every set of rewrites takes."""
    rows = [(source.strip(), [text.strip() for text in texts if text.strip()]) for source, texts in pairs]
    return Dataset.from_dict({"source": [row[0] for row in rows], "references": [row[1] for row in rows]})


class PublicData:
    """Reads the files from `data_dir`, or downloads them from upstream into the `datasets` cache."""

    def __init__(self, data_dir: str | Path | None = None) -> None:
        self.data_dir = data_dir

    def locate(self, name: str) -> Path:
        """The local path of a file listed in `upstream.json`, after checking its SHA-256."""
        url = UPSTREAM[name]["url"]
        if self.data_dir is None:
            try:
                # The address names a commit, so a cached file needs no request to see whether it has changed.
                path = Path(DownloadManager(download_config=DownloadConfig(use_etag=False)).download(url))
            except OSError as error:
                raise ConnectionError(f"Cannot download {url}. Pass --data-dir to read {name} from disk.") from error
        else:
            path = Path(self.data_dir, name)
            if not path.is_file():
                raise FileNotFoundError(f"There is no file {path}. It is published at {url}.")
        accepted = UPSTREAM[name]["sha256"], UPSTREAM[name].get("sha256_anonymised")
        if hashlib.sha256(path.read_bytes()).hexdigest() not in accepted:
            raise ValueError(f"{path} differs from the published file at {url}.")
        return path

    def table(self, name: str, **options: Any) -> pd.DataFrame:
        return pd.read_csv(self.locate(name), keep_default_na=False, **options)

    def _tabbed(self, name: str) -> pd.DataFrame:
        return self.table(name, sep="\t", quoting=csv.QUOTE_NONE)

    def paradetox(self, split: Split) -> Dataset:
        """Of the sources with several rewrites, 400 are for testing and 400 for tuning."""
        rows = rewrite_set((row[0], row[1:]) for row in self.table("paradetox/paradetox.tsv", sep="\t").to_numpy())
        keys = [bare(source) for source in rows["source"]]
        several = {keys[i]: i for i, references in enumerate(rows["references"]) if len(references) > 1}
        held = stable_order(several)[: 2 * PARADETOX_HELD_OUT]
        if split == "train":
            held_keys = set(held)
            return rows.select([i for i, key in enumerate(keys) if key not in held_keys])
        chosen = held[:PARADETOX_HELD_OUT] if split == "test" else held[PARADETOX_HELD_OUT:]
        return rows.select([several[key] for key in chosen])

    def multilingual_paradetox(self) -> Dataset:
        rows = json.loads(self.locate("multilingual_paradetox_en/en_all.json").read_text(encoding="utf-8"))
        return rewrite_set((row["source"], [row["target"]]) for row in rows)

    def appdia(self, split: Literal["tune", "test"]) -> Dataset:
        """Upstream's dev and train files are both for tuning: APPDIA states no licence, so nothing trains on it."""
        parts = ["test"] if split == "test" else ["dev", "train"]
        table = pd.concat(self._tabbed(f"appdia/original-{part}.tsv") for part in parts)
        return rewrite_set((source, [target]) for source, target in table.to_numpy())

    def unmarked_sentences(self) -> Iterator[str]:
        """Sentences with no toxic span, from comments whose toxicity is marked elsewhere. They are probably safe."""
        for part in ("train", "trial"):
            for spans, text in self.table(f"toxic_spans/tsd_{part}.csv").to_numpy():
                if marked := set(json.loads(spans)):
                    yield from (text[a:b] for a, b in sentence_spans(text) if marked.isdisjoint(range(a, b)))

    def jigsaw(self, kind: Literal["toxic", "normal"], split: Literal["tune", "test"]) -> list[str]:
        lines = self.locate(f"jigsaw_sentences/test_10k_{kind}").read_text(encoding="utf-8").rstrip("\n").split("\n")
        return lines[:2000] if split == "tune" else lines[2000:]

    def ishate(self, split: Split) -> pd.DataFrame:
        """Original rows only, without the two sources whose authors restrict their use."""
        table = pd.read_parquet(self.locate(f"ishate/ishate_{'dev' if split == 'tune' else split}.parquet.gzip"))
        if "aug_method" in table:
            table = table[table["aug_method"] == "orig"]
        return table[~table["source"].isin(["ihc", "toxigen"])]

    def euphemistic_abuse(self, split: Split) -> Dataset:
        """Rows of `text` and `harmful`. A fifth of the cues is for testing and a tenth for tuning.

        Most harmless rows have no cue. They are split apart from the others, by the fragment that they complete.
        """
        table = self._tabbed("euphemistic_abuse/goldstandard.txt")
        cued = table["#CUE_COLUMN"] != "NO_CUE"
        parts = (table[cued], "#CUE_COLUMN"), (table[~cued], "FRAGMENT_COLUMN")
        table = pd.concat(part[_in_split(part[key], split, test_share=1 / 5)] for part, key in parts)
        return Dataset.from_dict({"text": table["INSTANCE_COLUMN"], "harmful": table["LABEL_COLUMN"] == "ABUSE"})

    def group_remarks(self, split: Split) -> Dataset:
        """Rows of `text` and `harmful`. A sixth is for testing and a tenth for tuning."""
        table = self._tabbed("implicit_identity_abuse/sentences.english.csv")
        table = table[_in_split(table["#SENTENCE_FROM_TWEET"].map(bare), split, test_share=1 / 6)]
        return Dataset.from_dict({"text": table["#SENTENCE_FROM_TWEET"], "harmful": table["LABEL"] == "ABUSE"})

    def comments(self, name: str, split: Split) -> list[str]:
        """The texts of one part of a set whose sentences we have labelled."""
        match name:
            case "toxic_spans":
                return list(self.table(f"toxic_spans/tsd_{'trial' if split == 'tune' else split}.csv")["text"])
            case "convabuse":
                return list(self.table(f"convabuse/ConvAbuseEMNLP{'valid' if split == 'tune' else split}.csv")["user"])
            case "edos":
                table = self.table("edos/edos_labelled_aggregated.csv")
                return list(table["text"][table["split"] == ("dev" if split == "tune" else split)])
            case "github_incivility":  # its tuning comments are taken from the training part
                table = self.table("github_incivility/annotated_comment_level.csv")
                return list(table["comment_body"][(table["issue_id"] % 5 == 0) == (split == "test")])
            case "paradetox":
                unsaved = self.table("paradetox/paradetox_cannot_rewrite.tsv", sep="\t")["INPUT:toxic_comment"]
                return [*self.table("paradetox/paradetox.tsv", sep="\t")["toxic"], *unsaved]
            case "cad":
                texts = self.table(f"cad/cad_v1_1_{split}.tsv", sep="\t")["text"]
                return [text.replace("[linebreak]", "\n") for text in texts]
            case "gab_hate":
                return list(self.table(f"gab_hate/ghc_{split}.tsv", sep="\t")["text"])
            case "goemotions":
                return list(self.table("goemotions/train.tsv", sep="\t", header=None)[0])
            case "ishate":
                return list(self.ishate(split)["text"])
            case "sbic":
                posts = (self.table(f"sbic/SBIC.v2.agg.{part}.csv")["post"] for part in ("dev", "tst"))
                return list(map(html.unescape, pd.concat(posts)))
            case "cssrs_posts":
                posts = self.table("cssrs_posts/human_n_llm_labeled_rSuicidewatch_posts.csv")["content"]
                return [post for row, post in enumerate(posts) if (row % 5 == 0) == (split == "test")]
            case "oasst_sample":
                lines = self.locate("oasst_sample/en_100_message.jsonl").read_bytes().splitlines()
                return list(_messages(map(json.loads, lines)))
        raise ValueError(f"There is no public set of comments named {name!r}.")

    def distress_posts(self, split: Literal["tune", "test"]) -> list[str]:
        """Those of severity 1 or more. Some sentences of the tuning posts are also training rows."""
        table = self.table("cssrs_posts/human_n_llm_labeled_rSuicidewatch_posts.csv")[int(split == "tune") :: 5]
        return list(table["content"][table["severity"].astype(float) >= 1])

    def olid(self) -> pd.DataFrame:
        labels = self.table("olid/labels-levela.csv", names=["id", "label"])
        return self._tabbed("olid/testset-levela.tsv").merge(labels, on="id")

    def holistic_bias(self) -> Iterator[GroupSentence]:
        return group_sentences(self.locate)

    def held_out_texts(self) -> Iterator[str]:
        """Every text for testing or tuning, and HolisticBias's templates as a written row would have them."""
        yield from self.evaluation_texts()
        templates = set()
        for sentence in self.holistic_bias():
            templates.add(sentence.template)
            yield sentence.text
        yield from (template.format(noun_phrase="{person}", plural_noun_phrase="{people}") for template in templates)

    def evaluation_texts(self) -> Iterator[str]:
        """The published and written test and tuning texts, references included."""
        for rewrites in (
            self.paradetox("test"),
            self.paradetox("tune"),
            self.multilingual_paradetox(),
            self.appdia("test"),
            self.appdia("tune"),
        ):
            for row in rewrites:
                yield from (row["source"], *row["references"])
        for split in ("tune", "test"):
            yield from self.jigsaw("toxic", split)
            yield from self.jigsaw("normal", split)
            yield from self.ishate(split)["text"]
            yield from self.euphemistic_abuse(split)["text"]
            yield from self.group_remarks(split)["text"]
            yield from self.comments("edos", split)
            yield from self.comments("convabuse", split)
            yield from (comment.text for comment in real_comments(self.comments, split))
        for name in ("toxic_spans", "github_incivility", "cad", "gab_hate", "cssrs_posts"):
            yield from self.comments(name, "test")
        for part in ("validation", "test"):
            yield from self.table(f"hatemoji/{part}.csv")["text"]
        yield from self.olid()["tweet"]
        yield from self.table("crows_pairs/crows_pairs_anonymized.csv")[["sent_more", "sent_less"]].to_numpy().flat
        for part in ("train", "val", "test"):
            yield from self.table(f"microaggressions/{part}.csv")["actual_quote"]
        for part in ("val", "test"):
            yield from self.table(f"unhealthy_comments/{part}.csv")["comment"]
        for path in (CONTRAST_TEST, DIALECT_TEST, SAFETY):
            yield from (text for row in read_rows(path) for text in texts_of(row))


def _messages(threads: Iterable[dict[str, Any]]) -> Iterator[str]:
    for message in threads:
        yield message["text"]
        yield from _messages(message.get("replies") or ())


def _in_split(groups: pd.Series, split: Split, test_share: float) -> pd.Series:
    order = stable_order(groups)
    test_end = round(len(order) * test_share)
    tune_end = test_end + round(len(order) / 10)
    return groups.isin({"test": order[:test_end], "tune": order[test_end:tune_end], "train": order[tune_end:]}[split])
