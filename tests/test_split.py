import dataclasses
import json

import numpy as np
import pytest

from gaitjax import InputError, load_dataset, split_dataset
from gaitjax.io.dataset import UsualSplit
from gaitjax.io.selectors import select


def test_grids_hold_the_rows_that_their_axes_name(noisy_people):
    data = noisy_people.take(np.random.default_rng(0).permutation(len(noisy_people))[:-9])
    split, labels = (
        split_dataset(data, train_subjects="001..002"),
        (data.subject, data.sequence, data.view),
    )
    expected = dict(zip(zip(*labels, strict=True), data.templates, strict=True))
    gallery, probes, training = split.gallery, split.probes, split.training
    for subject, view in np.ndindex(gallery.present.shape[:2]):
        cell = split.subjects[subject], split.views[view]
        own = [
            x
            for (s, walk, v), x in expected.items()
            if (s, v) == cell and "nm-01" <= walk <= "nm-03"
        ]
        np.testing.assert_array_equal(
            gallery.templates[subject, view, : len(own)], np.reshape(own, (-1, 6, 6))
        )
        assert gallery.present[subject, view].sum() == len(own)
    for walk, view in np.ndindex(probes.present.shape):
        label = split.subjects[split.truth[walk]], split.sequence[walk], split.views[view]
        assert probes.present[walk, view] == (label in expected)
        np.testing.assert_array_equal(probes.templates[walk, view], expected.get(label, 0))
    for subject, view, slot in np.argwhere(training.present):
        walk = training.sequences[training.sequence[subject, view, slot]]
        template = expected[f"00{subject + 1}", walk, training.views[view]]
        np.testing.assert_array_equal(training.templates[subject, view, slot], template)
        assert training.usual[subject, view, slot] == walk.startswith("nm")
    assert sum(grid.present.sum() for grid in (gallery, probes, training)) == len(data)
    assert not gallery.present.all() and not gallery.templates[~gallery.present].any()


def test_another_set_for_training_must_not_hold_the_tested(noisy_people):
    renamed = dataclasses.replace(noisy_people, subject=np.char.add("x", noisy_people.subject))
    with pytest.raises(InputError, match="holds 30 of the very templates"):
        split_dataset(noisy_people, renamed, test_subjects="001..002")
    split = split_dataset(
        noisy_people, renamed, test_subjects="001..002", train_subjects="x003..x005"
    )
    assert len(split.training.present) == 3


def test_selectors():
    labels = np.array(["walk2", "walk10", "walk11", "bag", "[a]"])
    assert labels[select(labels, "walk2..walk10, b*")].tolist() == ["walk2", "walk10", "bag"]
    assert labels[select(labels, "[a]")].tolist() == ["[a]"]
    assert select(np.array(["Zoë", "x"]), " Zoe\u0308", "--who").tolist() == [True, False]
    with pytest.raises(InputError, match="--who: 'Bag' matches nothing"):
        select(labels, "bag,Bag", "--who")


def test_a_seed_draws_the_test_subjects_and_the_rest_train(noisy_people):
    draws = [split_dataset(noisy_people, seed=seed, draw=4) for seed in (0, 0, 1)]
    first, again, other = (split.subjects.tolist() for split in draws)
    assert first == again != other and len(first) == 4
    assert set(noisy_people.subject[draws[0].training_rows]) == set(noisy_people.subject) - set(
        first
    )


def test_a_partition_file(noisy_people, tmp_path):
    file = tmp_path / "partition.json"
    file.write_text(json.dumps({"TRAIN_SET": ["001"], "TEST_SET": ["004", "006 ", "099"]}))
    split = split_dataset(noisy_people, partition=str(file))
    assert split.subjects.tolist() == ["004", "006"] and set(
        noisy_people.subject[split.training_rows]
    ) == {"001"}
    assert split.notes == ["The partition lists people who are not in the data: '099'."]
    file.write_text(json.dumps({"TRAIN_SET": [], "TEST_SET": ["004", "006", "7"]}))
    with pytest.raises(InputError, match="lists '7', and the data has '007'"):
        split_dataset(noisy_people, partition=str(file))


def test_probes_that_are_enrolled_are_left_out_with_a_note(noisy_people):
    split = split_dataset(noisy_people, probe_sequences="nm-03,nm-04")
    assert set(split.sequence) == {"nm-04"} and "no probes: 'nm-03'" in split.notes[0]


def test_own_features_with_casia_b_labels_get_its_gallery(noisy_people, tmp_path):
    data = noisy_people
    columns = {"subject": data.subject, "sequence": data.sequence, "view": data.view}
    np.savez(tmp_path / "mine.npz", features=data.templates, **columns)
    assert set(split_dataset(load_dataset(tmp_path / "mine.npz")).sequence) == {"bg-01"}


def test_without_a_protocol_each_persons_first_walks_are_the_gallery(noisy_people):
    split = split_dataset(dataclasses.replace(noisy_people, protocol=UsualSplit()))
    assert set(split.labels("sequence", split.gallery_rows)) == {"bg-01", "nm-01", "nm-02"}
    assert split.notes == ["Each person's first walks are enrolled: 'bg-01', 'nm-01', 'nm-02'."]


def test_probes_of_somebody_unenrolled_are_left_out_and_counted(noisy_people):
    data = noisy_people.take((noisy_people.subject != "002") | (noisy_people.sequence == "nm-04"))
    split = split_dataset(data)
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
        split_dataset(noisy_people, **settings)
