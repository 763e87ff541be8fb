"""Templates made from real CASIA frames, against GEIs that OpenGait's code made."""

import numpy as np
import pytest
from gait_files import labels

from gaitjax.io.load import load_dataset


@pytest.fixture(scope="module")
def geis(real_data):
    return load_dataset(real_data / "casia-b-gei.zip", cache=False)


def nearest(gallery, probes):
    """The subject of each probe's nearest gallery template in its own view."""
    known, asked = (data.templates.reshape(len(data), -1) for data in (gallery, probes))
    distances = (known**2).sum(1) - 2 * asked @ known.T
    return gallery.subject[
        np.where(probes.view[:, None] == gallery.view, distances, np.inf).argmin(1)
    ]


def test_the_geis_keep_their_holes(geis):
    assert (len(geis), len(set(geis.subject)), geis.name) == (13_592, 124, "CASIA-B")
    assert not ((geis.subject == "005") & (geis.view == 0)).any()


@pytest.mark.parametrize("source", ["casia-b-silhouettes.zip", "casia-b-opengait.zip"])
def test_subject_104_from_frames(real_data, geis, source):
    made = load_dataset(real_data / source, cache=False)
    made, ready = (data.take(data.subject == "104") for data in (made, geis))
    assert labels(made) == labels(ready)
    assert abs(made.templates - ready.templates).mean((1, 2)).max() < 0.01

    enrolled = ["nm-01", "nm-02", "nm-03", "nm-04"]
    gallery = geis.take((geis.subject >= "025") & np.isin(geis.sequence, enrolled))
    probes = ~np.isin(made.sequence, enrolled)
    named = [(nearest(gallery, data.take(probes)) == "104").sum() for data in (made, ready)]
    assert named[0] >= named[1] > 0

    periods = made.period.reshape(10, 11)
    agree = abs(periods - periods[:, 5:6]) <= 2
    assert agree[:, [2, 3, 4, 6, 7, 8]].mean() >= 0.97 and agree[:, [0, 10]].mean() >= 0.85


def test_casia_a(real_data):
    data = load_dataset(real_data / "casia-a-silhouettes.tar.gz", cache=False)
    assert (len(data), data.name) == (240, "CASIA-A")
    widths = {view: (data.templates[data.view == view].mean(0) > 0.05).sum() for view in (0, 90)}
    assert widths[90] > widths[0]  # 90 is the side, as in CASIA-B
    enrolled = data.sequence <= "nm-02"
    probes = data.take(~enrolled)
    assert (nearest(data.take(enrolled), probes) == probes.subject).mean() >= 0.9
