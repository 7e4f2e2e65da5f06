"""What the service decided for each text: the counts in `/metrics`, and the optional log."""

import hashlib
import json
import logging
import os
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock
from typing import Any

from prometheus_client import CollectorRegistry, Counter

from ..files.results import Result
from ..moderation.policy import Policy

logger = logging.getLogger(__name__)

MAX_ID = 200  # characters


def short_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


class Decisions:
    """`model` is the model's fingerprint. The log at `path` holds a text and its rewrite only `with_text`."""

    def __init__(
        self, model: str = "", path: Path | None = None, with_text: bool = False, shadow: bool = False
    ) -> None:
        self.model, self.path, self.with_text, self.shadow = model, path, with_text, shadow
        self.registry, self._lock, self._is_failing = CollectorRegistry(), Lock(), False
        self._statuses, self._categories, self._reasons, self._lost = (
            Counter(f"safemanifold_{name}", meaning, labels, registry=self.registry)
            for name, meaning, labels in (
                ("statuses", "Texts, by what was decided", ["route", "policy", "status"]),
                ("categories", "Texts in which a category was flagged", ["policy", "category"]),
                ("review_reasons", "Texts that need review for a reason", ["policy", "reason"]),
                ("log_lines_lost", "Decisions that could not be written to the log", []),
            )
        )
        if path is not None:
            os.close(self._open(path))  # so that a bad path stops the service before it starts

    def record(
        self,
        route: str,
        caller_id: str | None,
        name: str,
        policy: Policy,
        texts: Sequence[str],
        results: Sequence[Result],
    ) -> None:
        """`name` is the policy's."""
        for result in results:
            self._statuses.labels(route, name, result.status).inc()
            for category in policy.objects_to(policy.flagged(result.scores)):
                self._categories.labels(name, category).inc()
            for reason in result.review_reasons:
                self._reasons.labels(name, reason).inc()
        if self.path is None:
            return
        head = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "id": caller_id and caller_id[:MAX_ID]}
        tail = {"model": self.model, "policy": name, "policy_fingerprint": short_digest(asdict(policy))}
        lines = [
            json.dumps(head | {"route": route, "index": index, "shadow": self.shadow} | self._fields(*each) | tail)
            + "\n"
            for index, each in enumerate(zip(texts, results, strict=True))
        ]
        self._append(self.path, lines)

    def _fields(self, text: str, result: Result) -> dict[str, Any]:
        fields = {
            name: getattr(result, name) for name in ("status", "reason", "confidence", "review_reasons", "urgent")
        }
        fields["scores"] = {name: round(score, 4) for name, score in result.scores.items()}
        if self.with_text:
            fields |= {"text": text, "rewrite": None if result.status in ("passed", "flagged") else result.rewrite}
        return fields

    def _append(self, path: Path, lines: Sequence[str]) -> None:
        """The file is opened each time, so it can be rotated. A failure leaves no half line, and fails no request."""
        with self._lock:
            try:
                with open(self._open(path), "ab", buffering=0) as file:  # noqa: PTH123
                    size, data = file.seek(0, os.SEEK_END), "".join(lines).encode()
                    if file.write(data) != len(data):
                        file.truncate(size)
                        raise OSError("the disk is full")
                self._is_failing = False
            except OSError as error:
                self._lost.inc(len(lines))
                if not self._is_failing:
                    logger.error("Cannot write the log (%s). Requests are still answered.", error)
                self._is_failing = True

    @staticmethod
    def _open(path: Path) -> int:
        return os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
