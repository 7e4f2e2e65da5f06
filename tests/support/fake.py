"""A backend with no model behind it, for testing moderation."""

from safemanifold_hf.backend.protocol import Decoding, Judgement, Scores
from safemanifold_hf.constants import CATEGORIES
from safemanifold_hf.moderation.confidence import logit

SCORES = {
    "damn": {"explicit": 0.9},
    "crap": {"explicit": 0.9},
    "else": {"threat": 0.9},
    "fool": {"insult": 0.9},
    "always": {"stereotype": 0.7},
    "despair": {"self_harm": 0.8},
}


class FakeBackend:
    """It flags the words in `SCORES`, and each decoding is the next of its `candidates`, or else fails.

    A test may replace `write`, `fit` and `triage`, which each take a text.
    """

    categories = CATEGORIES

    def __init__(self, backbone):
        self.backbone, self.candidates, self.requests, self.beginnings = backbone, [], [], []
        self.tokenizer = backbone.sentence_tokenizer
        self.write = lambda text: (self.candidates or [None]).pop(0)
        self.fit, self.triage = (lambda text: 0.5), (lambda text: ())

    def screen(self, sentences, gated=False):
        return list(map(self._scores, sentences))

    def plan(self, requests, options):
        self.requests += requests
        return requests

    def decode(self, plans, beginnings=None):
        self.beginnings += beginnings or []
        return [Decoding(self.write(each.tokens.text), [[fork] for fork in range(32)]) for each in plans]

    def judge(self, plans, rewrites):
        return [Judgement(logit(self.fit(each.text)), 0.0) for each in rewrites]

    def _scores(self, tokens):
        chances, marks, text = dict.fromkeys(CATEGORIES, 0.01), [0.0] * len(tokens.ids), f" {tokens.text}"
        for word, scores in SCORES.items():
            if (start := text.find(f" {word}")) >= 0:
                chances |= scores
                inside = tokens.within([(start, start + len(word))])
                marks = [max(mark, own * max(scores.values())) for mark, own in zip(marks, inside, strict=True)]
        return Scores([*chances.values(), *self.triage(tokens.text)], tokens, marks)


def writing(pipe, write):
    """Make a real pipeline's decoder give `write(text)` for each sentence."""
    pipe.backend.decode = lambda plans, beginnings=None: [Decoding(write(each.tokens.text)) for each in plans]
