"""What is particular to each public data set: its usual split, and the figures published on it."""

from typing import Any, NamedTuple

from gaitjax.io.dataset import UsualSplit


class Published(NamedTuple):
    """Rank-1 percentages from the literature, and the experiment that they come from."""

    protocol: str
    labels: dict[str, Any]
    figures: tuple[float, ...]  # in the order of the set's `conditions`
    enrolled: int  # people, in all of the set's views and from its usual gallery walks
    training: int = 0  # if any, these are the set's first subjects, and the enrolled are the rest


class PublicSet(NamedTuple):
    name: str
    protocol: UsualSplit
    views: tuple[int, ...] = ()
    conditions: tuple[str, ...] = ()
    untuned: str = ""  # subjects on whom no default was chosen, if some were used for that
    published: tuple[Published, ...] = ()


def _yin(method: str, fusion: str, *figures: float, reduction: str = "pca") -> Published:
    labels = {"method": method, "fusion": fusion, "reduction": reduction}
    return Published("same_view", labels, figures, enrolled=100)


def _across_views(training: int, method: str, *figures: float) -> Published:
    return Published("cross_view", {"method": method}, figures, 124 - training, training)


CASIA_B = PublicSet(
    "CASIA-B",
    UsualSplit("nm-01..nm-04", "001..024", "025..124"),
    views=tuple(range(0, 181, 18)),
    conditions=("nm", "bg", "cl"),
    untuned="075..124",
    published=(
        # Yin, Sun, Wang and He, Tables 1 to 3. The LDA and l2,1 columns are inferred from the text.
        _yin("nn", "single", 99.68, 49.82, 17.05),
        _yin("src", "single", 99.78, 62.82, 37.46),
        _yin("src", "all", 100.0, 85.5, 55.0),
        _yin("joint_sparse", "all", 100.0, 81.0, 43.0),
        _yin("structure_sparse", "single", 99.68, 63.14, 42.96),
        _yin("structure_sparse", "all", 100.0, 88.5, 59.5),
        _yin("nn", "single", 99.73, 55.39, 22.68, reduction="lda"),
        _yin("nn", "single", 98.0, 65.23, 45.41, reduction="l21"),
        _yin("src", "single", 99.78, 51.91, 20.5, reduction="lda"),
        _yin("src", "single", 99.56, 52.96, reduction="l21"),
        # Table 1 of Chao et al. (GaitSet, AAAI 2019); the last two from OpenGait's model zoo.
        _across_views(24, "GaitSet", 79.5, 68.6, 40.9),
        _across_views(62, "MGAN", 68.1, 54.7, 31.5),
        _across_views(62, "GaitSet", 92.0, 84.3, 62.5),
        _across_views(74, "Wu et al.'s CNNs", 94.1, 72.4, 54.0),
        _across_views(74, "GaitSet", 95.0, 87.2, 70.4),
        _across_views(74, "GaitSet, retrained by OpenGait", 95.8, 90.0, 75.4),
        _across_views(74, "GaitGL", 97.4, 94.5, 83.6),
    ),
)
CASIA_A = PublicSet("CASIA-A", UsualSplit("nm-01..nm-02"))  # one walk in each direction
CASIA_C = PublicSet("CASIA-C", UsualSplit("fn00..fn01"))
OU_MVLP = PublicSet("OU-MVLP", UsualSplit("01"))

PUBLIC_SETS = {known.name: known for known in (CASIA_A, CASIA_B, CASIA_C, OU_MVLP)}
