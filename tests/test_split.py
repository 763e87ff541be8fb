import dataclasses
import json

import numpy as np
import pytest

from gaitjax import InputError, load_dataset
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
    assert select(np.array(["Zoë", "x"]), " Zoe\u0308", "--who").tolist() == [True, False]
    with pytest.raises(InputError, match="--who: 'Bag' matches nothing"):
        select(labels, "bag,Bag", "--who")


def test_a_seed_draws_the_test_subjects_and_the_rest_train(noisy_people):
    draws = [split_of(noisy_people, seed=seed, draw=4) for seed in (0, 0, 1)]
    first, again, other = (split.subjects.tolist() for split in draws)
    assert first == again != other and len(first) == 4
    assert set(draws[0].train.subject) == set(noisy_people.subject) - set(first)


def test_a_partition_file(noisy_people, tmp_path):
    file = tmp_path / "partition.json"
    file.write_text(json.dumps({"TRAIN_SET": ["001"], "TEST_SET": ["004", "006 ", "099"]}))
    split = split_of(noisy_people, partition=str(file))
    assert split.subjects.tolist() == ["004", "006"] and set(split.train.subject) == {"001"}
    assert split.notes == ["The partition lists people who are not in the data: 099."]
    file.write_text(json.dumps({"TRAIN_SET": [], "TEST_SET": ["004", "006", "7"]}))
    with pytest.raises(InputError, match="lists '7', and the data has '007'"):
        split_of(noisy_people, partition=str(file))


def test_probes_that_are_enrolled_are_left_out_with_a_note(noisy_people):
    split = split_of(noisy_people, probe_sequences="nm-03,nm-04")
    assert set(split.sequence) == {"nm-04"} and "no probes: nm-03" in split.notes[0]


def test_own_features_with_casia_b_labels_get_its_gallery(noisy_people, tmp_path):
    data = noisy_people
    columns = {"subject": data.subject, "sequence": data.sequence, "view": data.view}
    np.savez(tmp_path / "mine.npz", features=data.templates, **columns)
    assert set(split_of(load_dataset(tmp_path / "mine.npz")).sequence) == {"bg-01"}


def test_without_a_protocol_each_persons_first_walks_are_the_gallery(noisy_people):
    split = split_of(dataclasses.replace(noisy_people, protocol=Protocol()))
    assert set(split.gallery.sequence) == {"bg-01", "nm-01", "nm-02"}
    assert split.notes == ["Each person's first walks are enrolled: bg-01, nm-01, nm-02."]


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
