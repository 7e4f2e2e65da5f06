"""Load on `safemanifold serve`, which runs in a process of its own.

python benchmarks/service_load.py [--data-dir DIR] [--minutes 10]
"""

import argparse
import asyncio
import itertools
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import aiohttp
import numpy as np

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.data.ordering import stable_order
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.evaluation.bootstrap import Estimate
from safemanifold_hf.evaluation.report import Table, write_report


async def post(session: aiohttp.ClientSession, path: str, text: str) -> int:
    """The status, or 0 for a request that was lost."""
    body = (
        {"texts": [text]}
        if path == "/v1/rewrite"
        else {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}}
    )
    try:
        async with session.post(path, json=body) as reply:
            answer = await reply.json()
            return reply.status if "error" not in answer.get("results", [{}])[0] else 500
    except (aiohttp.ClientError, TimeoutError):
        return 0


async def client(session: aiohttp.ClientSession, texts: Iterator[str]) -> None:
    """It sends the next text when it has an answer, and tries again after a 429."""
    for text in texts:
        while (status := await post(session, "/v1/rewrite", text)) == 429:
            await asyncio.sleep(1)
        if status != 200:
            raise RuntimeError(f"The service answered {status}.")


async def latencies(session: aiohttp.ClientSession, texts: Sequence[str]) -> list[float]:
    """Milliseconds for Coral's request, one after the other."""
    times = []
    for text in texts:
        start = time.perf_counter()
        if (status := await post(session, "/v1alpha1/comments:analyze", text)) not in (200, 400):  # 400: not English
            raise RuntimeError(f"The service answered {status}.")
        times.append(1000 * (time.perf_counter() - start))
        await asyncio.sleep(0.03)
    return times


async def megabytes(session: aiohttp.ClientSession) -> float:
    async with session.get("/metrics") as reply:
        return float(re.findall(r"(?m)^process_resident_memory_bytes (\S+)", await reply.text())[0]) / 1e6


async def overload(
    session: aiohttp.ClientSession, texts: Sequence[str], rate: float, minutes: float
) -> dict[str, float]:
    """Requests come on a schedule, whatever the answers."""
    start, requests, memory, count = time.perf_counter(), [], [], round(60 * minutes * rate)
    for number, text in zip(range(count), itertools.cycle(texts)):
        await asyncio.sleep(start + number / rate - time.perf_counter())
        requests.append(asyncio.create_task(post(session, "/v1/rewrite", text)))
        if number in (count // 5, count - 1):
            memory.append(await megabytes(session))
    statuses = Counter(await asyncio.gather(*requests))
    return {
        f"Requests in {minutes:g} minutes at twice that rate": count,
        "Of those, answered with 200": statuses.pop(200, 0),
        "Answered with 429": statuses.pop(429, 0),
        "Lost, or answered otherwise": statuses.total(),
        "Resident MB after a fifth of the time": memory[0],
        "Resident MB at the end": memory[1],
    }


async def measure(address: str, mixed: list[str], toxic: list[str], bulk: float, minutes: float) -> dict[str, float]:
    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(address, connector=connector) as session:
        idle = await latencies(session, mixed[:300])
        start, shared = time.perf_counter(), iter(mixed)
        await asyncio.gather(*(client(session, shared) for _ in range(32)))
        rate, endless = len(mixed) / (time.perf_counter() - start), itertools.cycle(toxic)
        filling = [asyncio.create_task(client(session, endless)) for _ in range(80)]
        await asyncio.sleep(3)
        busy = await latencies(session, mixed[:300])
        for task in filling:
            task.cancel()
        return {
            "Screening's idle median, in ms": float(np.median(idle)),
            "Its idle 99th percentile": float(np.percentile(idle, 99)),
            "Its 99th percentile while rewrites fill the queue": float(np.percentile(busy, 99)),
            "Texts a second in one bulk call, 10% toxic": bulk,
            "Texts a second from 32 clients": rate,
        } | (await overload(session, mixed, 2 * rate, minutes) if minutes else {})


def bulk_rate(texts: list[str], warm_up: list[str]) -> float:
    pipe = SafeManifoldPipeline.from_pretrained()
    pipe(warm_up)
    start = time.perf_counter()
    pipe(texts)
    return len(texts) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--minutes", type=float, default=10, help="of overload")
    parser.add_argument("--output", type=Path, default=Path("runs/results/service"))
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)

    toxic, ordinary = (stable_order(PublicData(args.data_dir).jigsaw(kind, "test")) for kind in ("toxic", "normal"))
    mixed = stable_order(toxic[:150] + ordinary[:1350])
    bulk, command = bulk_rate(mixed, toxic[-16:]), [sys.executable, "-m", "safemanifold_hf", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr or () if (found := re.search(r"http://[\d.:]+", line)))
            figures = asyncio.run(measure(address, mixed, toxic, bulk, args.minutes))
        finally:
            server.terminate()
    rows = {name: {"Value": Estimate.once(round(value, 1))} for name, value in figures.items()}
    print(write_report(args.output, [Table("Load", rows, label="Measure", digits=6)], [], {"judges": {}}))  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
