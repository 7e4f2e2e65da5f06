import pytest
from fake import FakeBackend


@pytest.fixture
def scripted(guarded):
    """A pipeline on the fake backend, with no helpfulness head."""
    fake = FakeBackend(guarded.backend.backbone)
    guarded._assembly, guarded.candidates, guarded.helpfulness = lambda parts, int8: fake, fake.candidates, None
    return guarded
