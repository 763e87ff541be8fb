"""Published rank-1 percentages on CASIA-B, shown beside ours where the protocol is the same."""

from .results import Record
from .split import Split

CONDITIONS = ("nm", "bg", "cl")
# No default was chosen with these subjects in view, so their figures are also given alone.
UNSEEN_SUBJECTS = "075..124"

# Yin, Sun, Wang and He, Tables 1 and 2, by (method, fusion).
STRUCTURE_SPARSITY = {
    ("nn", "single"): (99.68, 49.82, 17.05),
    ("src", "single"): (99.78, 62.82, 37.46),
    ("src", "all"): (100.0, 85.5, 55.0),
    ("joint_sparse", "all"): (100.0, 81.0, 43.0),
    ("structure_sparse", "single"): (99.68, 63.14, 42.96),
    ("structure_sparse", "all"): (100.0, 88.5, 59.5),
}

# Their Table 3, by (method, reduction). The LDA and l2,1 columns are inferred from the text.
DICTIONARIES = {
    ("nn", "pca"): (99.68, 49.82, 17.05),
    ("nn", "lda"): (99.73, 55.39, 22.68),
    ("nn", "l21"): (98.0, 65.23, 45.41),
    ("src", "pca"): (99.78, 62.82, 37.46),
    ("src", "lda"): (99.78, 51.91, 20.5),
    ("src", "l21"): (99.56, 52.96),
}


def is_casia_b(split: Split) -> bool:
    return split.gallery.name == "CASIA-B"


def follows_paper(split: Split) -> bool:
    """Whether the split is that of Yin et al.: 100 people, 11 cameras, four normal walks."""
    walks = set(split.gallery.sequence.tolist()) == {"nm-01", "nm-02", "nm-03", "nm-04"}
    return is_casia_b(split) and walks and split.gallery_grid.shape[:2] == (100, 11)


def beside(records: list[Record], figures: tuple[float, ...]) -> list[Record]:
    """Adds `published` to the records whose condition has a figure."""
    by_condition = dict(zip(CONDITIONS, figures, strict=False))
    return [record | {"published": by_condition.get(record["condition"])} for record in records]
