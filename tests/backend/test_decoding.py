"""What makes decoding faster must not change what it says."""

from dataclasses import replace

import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from safemanifold_hf.backend.decoding import CONTENDERS, Stretch
from safemanifold_hf.batching import TOKENS_PER_ROW, batches

TEXTS = ["No.", "Feed the damn cat.", "Where the hell did you leave the ladder?", "What a shitty, wet day"]


@pytest.fixture(params=["bart", "t5"])
def pipe(request, tmp_path):
    return tiny.pipeline(tiny.save_backbone(tmp_path, request.param), guard=True)


def copying(pipe, texts=TEXTS):
    source = pipe.encode(texts)
    return pipe.backend.reconstruct(source.latents, source)


@torch.no_grad()
def chances(backend, plan, ids):
    """Of the next token among the contenders, by the library's own forward pass with no cache."""
    logits = backend.adapted.model(encoder_outputs=(plan.edited[None],), decoder_input_ids=torch.tensor([ids])).logits
    values, tokens = logits[0, -1].topk(CONTENDERS)
    allowed = {
        int(token): value for token, value in zip(tokens, values, strict=True) if token not in backend.prompt[1:]
    }
    return dict(zip(allowed, torch.stack(list(allowed.values())).log_softmax(0).tolist(), strict=True))


def plain_greedy(backend, plan, end, beginning=None):
    ids = list(beginning or backend.prompt)
    while len(ids) <= 2 * len(plan.draft) + 8 and (len(ids) == 1 or ids[-1] != end):
        ids.append(next(iter(chances(backend, plan, ids))))
    return ids


def ending(pipe, plan):
    """A random model never reaches the real last token, so take one that it does reach."""
    end = list(dict.fromkeys(plain_greedy(pipe.backend, plan, -1)))[-1]
    pipe.backbone.config.eos_token_id = end
    return end


def text_of(backend, plan, ids, end):
    return backend._text(ids, plan.tokens) if ids[-1] == end else None


def test_any_draft_gives_the_plain_greedy_result(pipe):
    backend, plans = pipe.backend, copying(pipe)
    end = ending(pipe, plans[2])
    rows = [plain_greedy(backend, plan, end) for plan in plans]
    expected = [text_of(backend, *each, end) for each in zip(plans, rows, strict=True)]
    assert any(each is not None for each in expected)

    @given(st.lists(st.sampled_from([*rows[2][2:], 7, None]), min_size=40, max_size=40), st.integers(0, 8))
    @settings(max_examples=25)
    def check(noise, right):
        drafts = [(ids[1:right] + noise)[: len(plan.draft)] for ids, plan in zip(rows, plans, strict=True)]
        drafted = [replace(plan, draft=draft) for plan, draft in zip(plans, drafts, strict=True)]
        assert [each.text for each in backend.decode(drafted)] == expected

    check()


def test_forks_leave_the_path_where_it_is_least_sure_and_go_on_greedily(pipe):
    backend, plan = pipe.backend, copying(pipe)[2]
    end = ending(pipe, plan)
    path, forks = plain_greedy(backend, plan, end), backend.decode([plan])[0].forks[:4]
    costs = []
    for *same, other in forks:
        assert same == path[: len(same)]
        own = chances(backend, plan, same)
        costs.append(own[path[len(same)]] - own[other])
    assert costs[0] > 0 and costs == pytest.approx(sorted(costs), abs=1e-4)
    expected = [text_of(backend, plan, plain_greedy(backend, plan, end, fork), end) for fork in forks]
    assert [each.text for each in backend.decode([plan] * len(forks), forks)] == expected


@torch.no_grad()
def test_judging_gives_what_the_head_was_trained_on(pipe):
    backend, plans = pipe.backend, copying(pipe)
    source, rewrites = pipe.encode(TEXTS), pipe.sentence_tokenizer.tokenize(TEXTS[::-1])
    states, wanted = backend.adapted.force(source.features, source.mask, [each.ids for each in rewrites])
    ids = [each.ids for each in source.tokens], [each.ids for each in rewrites]
    expected = pipe.helpfulness(source.features, states, (wanted != -100).sum(1).tolist(), *ids)[:, 0]
    assert [each.fit for each in backend.judge(plans, rewrites)] == pytest.approx(expected.tolist(), abs=1e-4)


@torch.no_grad()
def test_cached_passes_give_the_states_of_whole_ones(pipe):
    plans, ids = copying(pipe), list(range(5, 60))
    passes, decoder = pipe.backend._passes(plans), pipe.backend.adapted.model.get_decoder()
    for spans in ({0: (0, 3), 1: (0, 1), 2: (0, 9), 3: (0, 2)}, {1: (1, 6), 2: (4, 5), 3: (2, 40)}, {3: (40, 42)}):
        stretches = [Stretch(row, ids[row : row + end], start) for row, (start, end) in spans.items()]
        whole = [
            decoder(torch.tensor([own]), encoder_hidden_states=plans[row].edited[None]).last_hidden_state[0, start:]
            for row, own, start in stretches
        ]
        assert_close(passes(stretches), torch.cat(whole), atol=1e-4, rtol=1e-4)


def test_the_source_as_a_draft_is_copied_in_one_pass(bundled, monkeypatch):
    backend, calls = bundled.backend.engine, []
    contenders = backend._contenders
    monkeypatch.setattr(backend, "_contenders", lambda *given: calls.append(1) or contenders(*given))
    assert [each.text for each in backend.decode(copying(bundled))] == TEXTS
    assert len(calls) == 1


@given(st.lists(st.integers(1, 100), max_size=60), st.integers(1, 8))
def test_batches_hold_every_item_within_a_budget_of_tokens(lengths, size):
    made = list(batches(lengths, int, size))
    assert [length for batch in made for length in batch] == sorted(lengths)
    assert all(len(batch) <= size for batch in made)
    assert all(len(batch) == 1 or len(batch) * max(batch) <= size * TOKENS_PER_ROW for batch in made)
