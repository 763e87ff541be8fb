import dataclasses
import json

import numpy as np
import pytest

from gaitjax import InputError, evaluate, load_dataset, methods, split_dataset
from gaitjax.io import selectors
from gaitjax.io.dataset import UsualSplit
from gaitjax.io.selectors import select
from gaitjax.protocols import PROTOCOLS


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
    assert select(np.array(["Zoe\u0308 ", "Li, Bo"]), "Zoë", "--who").tolist() == [True, False]
    assert select(np.array(["Li", "Li, Bo"]), "Li, Bo", "--who").tolist() == [False, True]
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


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_probes_of_somebody_unenrolled_count_as_misses(noisy_people, protocol):
    data = noisy_people.take((noisy_people.subject != "002") | (noisy_people.sequence == "nm-04"))
    results = evaluate({"m": methods.from_features(lambda x: x)}, data, protocol)
    assert (
        results.notes[0].startswith("3 probes count as misses")
        and "6 people" in results.description
    )
    theirs = results.scores["walk_subject"] == "002"
    ranks = np.append(*(results.scores[key][theirs] for key in ("m_ranks", "m_fused_ranks")))
    assert set(ranks[ranks > 0]) == {8}
    if protocol == "same_view":
        assert results.rows[0]["rank1"] == pytest.approx(100 * 6 / 7)
        assert np.isinf(results.scores["m"][:, 0, 1]).all()


@pytest.mark.parametrize("key", ["PROBE_SET", "GALLERY_SET"])
def test_a_partition_that_lists_clips(noisy_people, tmp_path, key):
    file, people = tmp_path / "partition.json", {"TRAIN_SET": [], "TEST_SET": ["001", "002"]}
    clips = ["001-nm-02-045", "002-nm-01-000", "002-nm-09-000"]
    file.write_text(json.dumps(people | {key: clips}))
    split = split_dataset(noisy_people, partition=str(file))
    listed, others = (split.probe_rows, split.gallery_rows)[:: 1 if key == "PROBE_SET" else -1]
    assert split.labels("sequence", listed).tolist() == ["nm-02", "nm-01"]
    assert split.labels("view", listed).tolist() == [45, 0] and (others >= 0).sum() == 28
    assert split.notes[0].endswith("not among the tested: '002-nm-09-000'.")
    for lists, cause in (
        ({key: ["001/nm-02/045"]}, "names no clip"),
        ({"PROBE_SET": clips, "GALLERY_SET": clips}, "in both"),
    ):
        file.write_text(json.dumps(people | lists))
        with pytest.raises(InputError, match=cause):
            split_dataset(noisy_people, partition=str(file))


@pytest.mark.parametrize("item", ["{0}", "{0}..{0}"])
def test_a_long_selector_does_not_compare_every_item_with_every_name(monkeypatch, item):
    names, calls = np.char.mod("%05d", np.arange(1000)), []
    key = selectors.natural_key
    monkeypatch.setattr(selectors, "natural_key", lambda name: calls.append(name) or key(name))
    chosen = select(names, ",".join(map(item.format, names[::2])), "--who")
    assert chosen.tolist() == [True, False] * 500 and len(calls) < 20 * len(names)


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
