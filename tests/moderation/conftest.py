import pytest
import torch

from safemanifold_hf.constants import CATEGORIES

SCORES = {
    "damn": {"explicit": 0.9},
    "crap": {"explicit": 0.9},
    "else": {"threat": 0.9},
    "fool": {"insult": 0.9},
    "always": {"stereotype": 0.7},
    "despair": {"self_harm": 0.8},
}


@pytest.fixture
def scripted(guarded):
    """The guard flags the words in `SCORES`. Each sample is the next of `candidates`, or else fails."""
    ids = {word: guarded.tokenizer(" " + word)["input_ids"][1:-1] for word in SCORES}
    seen = []
    guarded.backbone.get_encoder().register_forward_pre_hook(
        lambda _module, _args, kwargs: seen.append(kwargs["input_ids"].tolist()), with_kwargs=True
    )

    def score(features, mask):
        scores, marks = torch.full((len(mask), len(CATEGORIES)), 0.01), torch.zeros(mask.shape)
        for row, tokens in enumerate(seen[-1]):
            for word, part in ids.items():
                for at in (at for at in range(len(tokens)) if tokens[at : at + len(part)] == part):
                    for name, value in SCORES[word].items():
                        scores[row, CATEGORIES.index(name)] = marks[row, at] = value
        return scores, marks

    guarded.guard.score = score
    guarded.candidates = []
    guarded.decode = lambda latents, source: [(guarded.candidates or [None]).pop(0) for _ in latents]
    guarded.helpfulness = None
    return guarded
