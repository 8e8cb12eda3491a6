import copy

import numpy as np
import pytest

from grid_envs.sampling import LegalSampler


@pytest.mark.parametrize("width", [4, 5, 9, 225])
@pytest.mark.parametrize("legal", [1, 3, None])
def test_legal_actions_are_equally_likely(width, legal):
    allowed = np.sort(np.random.default_rng(0).permutation(width)[:legal])
    masks = np.zeros((400 * len(allowed), width), np.bool_)
    masks[:, allowed] = True
    actions, counts = np.unique(LegalSampler(seed=0)(masks), return_counts=True)
    assert actions.dtype == np.int64 and actions.tolist() == allowed.tolist()
    assert counts.min() > 320 and counts.max() < 480  # Four standard deviations.


def test_a_seed_or_a_copy_repeats_the_draws():
    masks = np.ones((50, 9), np.int8)
    sample = LegalSampler(seed=1)
    first = sample(masks).tolist()
    assert LegalSampler(seed=1)(masks).tolist() == first != LegalSampler(seed=2)(masks).tolist()
    twin = copy.deepcopy(sample)
    assert twin(masks).tolist() == sample(masks).tolist() != first


def test_any_layout_and_batch_size_is_taken():
    sample = LegalSampler()
    assert sample([[0, 1]]).tolist() == [1]
    assert sample(np.eye(4)[::-1].T).tolist() == [3, 2, 1, 0]
    assert sample(np.ones((0, 4))).tolist() == []


@pytest.mark.parametrize(
    ("masks", "words"),
    [
        ([[1, 0, 0, 0], [0, 0, 0, 0]], "mask 1"),
        (np.zeros((1, 225)), "mask 0"),
        (np.zeros((1, 0)), "mask 0"),
        ([[0, -1, 2, 0]], "mask 0"),
        ([1, 0], "shape"),
    ],
)
def test_bad_masks_are_refused(masks, words):
    with pytest.raises(ValueError, match=words):
        LegalSampler()(masks)
