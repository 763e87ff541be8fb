import dataclasses
import json

import numpy as np
import pytest

from gaitjax import InputError
from gaitjax.experiments.settings import load_config
from gaitjax.experiments.split import make_split, select
from gaitjax.io.dataset import Protocol


def split_of(data, **settings):
    config = load_config("structure_sparsity")
    config.split.update(settings)
    return make_split(data, config)


def test_grids_point_at_the_rows_that_their_axes_name(noisy_people):
    split = split_of(noisy_people.take(np.random.default_rng(0).permutation(len(noisy_people))))
    for (subject, view, _), row in np.ndenumerate(split.gallery_grid):
        assert split.gallery.subject[row] == split.subjects[subject]
        assert split.gallery.view[row] == split.views[view]
    for walk, view in np.argwhere(split.seen):
        row = split.probe_grid[walk, view]
        assert split.probes.subject[row] == split.subjects[split.truth[walk]]
        assert split.probes.sequence[row] == split.sequence[walk]
        assert split.probes.view[row] == split.views[view]
    assert split.seen.sum() == len(split.probes) == 41
    assert not set(split.gallery.sequence) & set(split.probes.sequence)


def test_selectors():
    labels = np.array(["walk2", "walk10", "walk11", "bag", "[a]"])
    assert labels[select(labels, "walk2..walk10, b*")].tolist() == ["walk2", "walk10", "bag"]
    assert labels[select(labels, "[a]")].tolist() == ["[a]"]


def test_a_seed_draws_the_test_subjects_and_the_rest_train(noisy_people):
    draws = [split_of(noisy_people, seed=seed, draw=4) for seed in (0, 0, 1)]
    first, again, other = (split.subjects.tolist() for split in draws)
    assert first == again != other and len(first) == 4
    assert set(draws[0].train.subject) == set(noisy_people.subject) - set(first)


def test_a_partition_file(noisy_people, tmp_path):
    file = tmp_path / "partition.json"
    file.write_text(json.dumps({"TRAIN_SET": ["001"], "TEST_SET": ["004", "006", "099"]}))
    split = split_of(noisy_people, partition=str(file))
    assert split.subjects.tolist() == ["004", "006"] and set(split.train.subject) == {"001"}


def test_without_a_protocol_each_persons_first_walks_are_the_gallery(noisy_people):
    split = split_of(dataclasses.replace(noisy_people, protocol=Protocol()))
    assert set(split.gallery.sequence) == {"bg-01", "nm-01", "nm-02"}


def test_probes_of_somebody_unenrolled_are_left_out_and_counted(noisy_people):
    data = noisy_people.take((noisy_people.subject != "002") | (noisy_people.sequence == "nm-04"))
    split = split_of(data)
    assert "002" not in split.subjects and split.notes[0].startswith("3 probes are left out")


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"test_subjects": "001"}, "holds 1 of the people"),
        ({"test_subjects": "001..003", "train_subjects": "003"}, "both for training and"),
        ({"test_subjects": "001-003"}, "first..last"),
        ({"gallery_sequences": "*"}, "no probes are left"),
        ({"seed": 0}, "draw must be between 2 and the 7"),
        ({"seed": 0, "test_subjects": "001"}, "only one of"),
    ],
)
def test_impossible_splits_are_named(noisy_people, settings, cause):
    with pytest.raises(InputError, match=cause):
        split_of(noisy_people, **settings)
