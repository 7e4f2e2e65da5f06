import io
import sys

import pytest
import tiny
from hypothesis import settings

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.cli import main
from safemanifold_hf.rewriter import Rewriter

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def backbone_folder(tmp_path_factory):
    return tiny.save_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def bert_folder(tmp_path_factory):
    return tiny.save_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture
def pipe(backbone_folder):
    return tiny.pipeline(backbone_folder)


@pytest.fixture
def guarded(backbone_folder):
    return tiny.pipeline(backbone_folder, guard=True)


@pytest.fixture
def saved(pipe, tmp_path):
    pipe.save_pretrained(tmp_path / "saved")
    return tmp_path / "saved"


@pytest.fixture(scope="session")
def bundled():
    return SafeManifoldPipeline.from_pretrained()


@pytest.fixture(scope="session")
def rewriter():
    return Rewriter.from_pretrained()


@pytest.fixture
def run(bundled, rewriter, monkeypatch, capfdbinary):
    """`safemanifold rewrite` on the bundled model. Gives the exit status, standard output and standard error."""
    monkeypatch.setattr(SafeManifoldPipeline, "from_pretrained", lambda model, **options: bundled)
    monkeypatch.setattr(Rewriter, "from_pretrained", lambda model, **options: rewriter)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        code = main(["rewrite", *map(str, arguments)])
        out, err = capfdbinary.readouterr()
        return code, out, err.decode()

    return run
