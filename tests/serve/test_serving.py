"""Queues, limits, keys and stopping."""

import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from safemanifold_hf.cli import main
from safemanifold_hf.moderation.search import Search
from safemanifold_hf.serve.queues import BatchQueue

RUDE = {"texts": ["Read the damn manual."]}


def wait_for_depth(client, queue, depth):
    for _ in range(3000):
        if f'safemanifold_queue_depth{{queue="{queue}"}} {depth}.0' in client.get("/metrics").text:
            return
        time.sleep(0.01)
    pytest.fail(f"The queue never held {depth}.")


def sent(client, head, body=b""):
    connection = socket.create_connection((client.base_url.host, client.base_url.port), timeout=30)
    connection.sendall(f"POST /v1/rewrite HTTP/1.1\r\nHost: x\r\n{head}\r\n\r\n".encode() + body)
    return connection


def test_requests_take_turns_in_shared_batches_and_a_bad_item_fails_alone(caplog):
    batches = []

    def work(items):
        batches.append(items)
        return [int(item) for item in items]

    async def ask():
        queue = BatchQueue(work, lambda item: 1, 3, 8)
        return await asyncio.gather(queue(["1", "2", "3", "private"]), queue(["4"]))

    assert asyncio.run(ask()) == [[1, 2, 3, None], [4]]
    assert batches[:2] == [["1", "4", "2"], ["3", "private"]]
    assert "ValueError" in caplog.text
    assert "private" not in caplog.text


def test_with_rewrites_stuck_screening_goes_on_the_queue_fills_and_hanging_up_frees_it(running, monkeypatch):
    release, search = threading.Event(), Search.__call__
    with running(max_queue=2) as client, ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(Search, "__call__", lambda *given: release.wait(60) and search(*given))
        first = pool.submit(client.post, "/v1/rewrite", json=RUDE)
        wait_for_depth(client, "rewriting", 1)
        body = json.dumps(RUDE).encode()
        with sent(client, f"Content-Length: {len(body)}", body):
            wait_for_depth(client, "rewriting", 2)
            refused = client.post("/v1/rewrite", json=RUDE)
            assert (refused.status_code, int(refused.headers["Retry-After"]) > 0) == (429, True)
            assert client.post("/v1/screen", json=RUDE).json()["results"][0]["flagged"] == ["explicit"]
            assert client.post("/v1/rewrite", json={"texts": ["Thanks!"]}).json()["results"][0]["text"] == "Thanks!"
        wait_for_depth(client, "rewriting", 1)
        release.set()
        assert first.result().json()["results"][0]["text"] == "Read the manual."
        assert 'safemanifold_texts_total{queue="rewriting"} 1.0' in client.get("/metrics").text


def test_a_large_body_is_refused_before_it_has_arrived(client):
    with sent(client, f"x-api-key: first-key\r\nContent-Length: {2**30}") as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert client.post("/v1/screen", content=iter([b" " * 2**16] * 17)).status_code == 413
    assert [client.post("/v1/screen", content=body).status_code for body in (b"{", b"\xff", b"[" * 10**5)] == [
        422,
        400,
        400,
    ]


def test_keys(client):
    def status(path, **headers):
        return httpx.get(f"{client.base_url}{path}", headers=headers, trust_env=False).status_code

    assert [status("/health"), status("/docs"), status("/metrics"), status("/metrics?key=é")] == [200, 200, 401, 401]
    assert status("/metrics", authorization="Bearer second-key") == status("/metrics?key=first-key") == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "example.org"])
def test_another_address_needs_keys(host, monkeypatch, capsys):
    monkeypatch.setenv("SAFEMANIFOLD_API_KEYS", " , ")
    assert main(["serve", "--host", host]) == 2
    assert "SAFEMANIFOLD_API_KEYS" in capsys.readouterr().err


def test_the_command_finishes_its_requests_on_sigterm_connects_nowhere_and_logs_nothing_private():
    watch = "lambda event, given: event in ('socket.connect', 'socket.getaddrinfo') and print(event, file=sys.stderr)"
    program = f"import sys, safemanifold_hf.cli as cli; sys.addaudithook({watch}); cli.main(['serve', '--port', '0'])"
    environment = os.environ | {"SAFEMANIFOLD_API_KEYS": "hidden-key"}
    with subprocess.Popen(
        [sys.executable, "-c", program], stderr=subprocess.PIPE, text=True, env=environment
    ) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+", line)))
            texts = [f"Read the damn manual on page {page}, zebra." for page in range(24)]
            with httpx.Client(base_url=address, params={"key": "hidden-key"}, timeout=60, trust_env=False) as client:
                client.post("/zebra")
                client.post("/v1/screen", json={"zebra": "zebra"})
                shown = client.get("/metrics").text
                with ThreadPoolExecutor(1) as pool:
                    reply = pool.submit(client.post, "/v1/rewrite", json={"texts": texts})
                    wait_for_depth(client, "rewriting", 1)
                    server.send_signal(signal.SIGTERM)
                    assert len(reply.result().json()["results"]) == len(texts)
            assert server.stderr.read() == ""
        finally:
            server.kill()
    assert 'safemanifold_requests_total{route="/v1/screen",status="422"} 1.0' in shown
    assert not re.search("zebra|hidden", shown)
