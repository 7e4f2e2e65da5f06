import socket
import threading
from contextlib import contextmanager

import httpx
import pytest
import uvicorn

from safemanifold_hf.serve.app import create_app


@pytest.fixture(scope="session")
def running(bundled):
    """Starts the service on a loopback port, and gives a client for it."""

    @contextmanager
    def running(keys=(), max_queue=64, policies=None, settings=None, **options):
        moderators = {name: bundled.moderator(policy=own) for name, own in (policies or {}).items()}
        app = create_app({"default": bundled.moderator(**options)} | moderators, keys, max_queue, **settings or {})
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            address, headers = f"http://127.0.0.1:{listener.getsockname()[1]}", {"x-api-key": keys[0]} if keys else {}
            with httpx.Client(base_url=address, headers=headers, timeout=60, trust_env=False) as client:
                yield client
            server.should_exit = True
            thread.join(60)

    return running


@pytest.fixture(scope="session")
def client(running):
    with running(["first-key", "second-key"]) as client:
        yield client
