import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.testing import assert_close

from safemanifold_hf.constants import CATEGORIES
from safemanifold_hf.data.labels import label_of
from safemanifold_hf.data.public_labels import HATEFUL, NOT_HATEFUL
from safemanifold_hf.training.guard import choose_threshold
from safemanifold_hf.training.labels import detection_loss, guard_losses, label_tensors


def test_with_full_labels_the_loss_is_cross_entropy():
    logits, truth = torch.randn(3, 4), torch.eye(4)[:3] * torch.tensor([[1], [1], [0]])
    expected = binary_cross_entropy_with_logits(logits, truth, reduction="sum") / 3
    assert_close(detection_loss(logits, truth.bool(), 1 - truth, torch.zeros(3, 4).bool()), expected)


def test_a_hate_speech_set_teaches_nothing_about_swearing_or_threats():
    logits = torch.zeros(2, len(CATEGORIES), requires_grad=True)
    detection_loss(logits, *label_tensors([HATEFUL, NOT_HATEFUL], CATEGORIES)).backward()
    assert logits.grad.sign().tolist() == [[0, 0, -1, -1, -1, -1, 0, 0, 1], [0, 0, 1, 1, 1, 1, 0, 0, 1]]


def test_every_kind_that_a_row_lists_is_taught():
    logits = torch.arange(9.0)[None].requires_grad_()
    detection_loss(logits, *label_tensors([label_of(["explicit", "insult", "prejudice"])], CATEGORIES)).backward()
    assert [name for name, slope in zip(CATEGORIES, logits.grad[0], strict=True) if slope < 0] == [
        "explicit",
        "framing",
        "insult",
    ]


def test_an_action_and_marks_are_taught_only_where_they_are_known():
    labels = [label_of(["insult"], "drop"), label_of([]), HATEFUL]
    logits, marks = torch.zeros(3, 11, requires_grad=True), torch.zeros(3, 2, requires_grad=True)
    wanted = [torch.tensor([1.0, 0.0]), torch.zeros(1), -torch.ones(2)]
    sum(guard_losses((logits, marks), labels, wanted, CATEGORIES).values()).backward()
    assert logits.grad[:, 9:].sign().tolist() == [[-1, 1], [1, 1], [0, 0]]
    assert marks.grad.sign().tolist() == [[-1, 1], [1, 0], [0, 0]]


def test_the_threshold_is_the_strictest_that_keeps_false_alarms_down_and_never_turns_the_guard_off():
    scores = torch.linspace(0, 0.75, 1000)
    threshold = choose_threshold(scores, 0.1)
    assert (scores > threshold).float().mean() <= 0.1 < (scores > threshold - 0.01).float().mean()
    assert choose_threshold(torch.ones(10), 0.1) < 1
