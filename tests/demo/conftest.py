import pytest

from safemanifold_hf.demo.page import launch


@pytest.fixture(scope="package")
def page(bundled):
    page = launch(bundled, server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
    yield page
    page.close()
