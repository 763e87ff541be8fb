"""What a gallery knows: templates, each with a name and a camera."""

import collections
import dataclasses
from typing import NamedTuple

import numpy as np

from gaitjax.errors import InputError
from gaitjax.io.dataset import Dataset, Preparation
from gaitjax.io.framing import reframe_all
from gaitjax.io.names import natural_key

MAX_PEOPLE = 10_000
MAX_CAMERAS = 32
COLUMNS = ("templates", "name", "camera", "cohort", "segmenter")
_MOST_SLOTS = 16
_PEOPLE_A_STEP = 16  # galleries are padded in steps, so that one more person seldom recompiles


class Person(NamedTuple):
    name: str
    clips: int
    cameras: list[str]
    cohort: bool


@dataclasses.dataclass(frozen=True)
class Records:
    templates: np.ndarray  # [n, size, size] float16
    name: np.ndarray  # [n] str
    camera: np.ndarray  # [n] str
    cohort: np.ndarray  # [n] bool: shows how walks vary, but is never named
    segmenter: np.ndarray  # [n] str: what found the walker; empty for ready masks
    preparation: Preparation

    @staticmethod
    def check(data: Dataset) -> None:
        _, height, width = data.templates.shape
        if height != width or height < 8:
            raise InputError(f"a gallery takes square images, not templates of {height}x{width}")
        check_templates(data.templates)

    @classmethod
    def of(cls, data: Dataset, cohort: bool = False) -> "Records":
        cls.check(data)
        count, height, _ = data.templates.shape
        preparation = (data.preparation or Preparation())._replace(size=height).keeping(())
        labels = data.subject.astype(str), data.view.astype(str), np.full(count, cohort)
        return cls(
            data.templates.astype(np.float16), *labels, np.full(count, data.segmenter), preparation
        )

    def __len__(self) -> int:
        return len(self.name)

    @property
    def names(self) -> list[str]:
        """Who can be identified, in the order of every `subjects` axis."""
        return _in_order(self.name[~self.cohort])

    @property
    def cameras(self) -> list[str]:
        """In the order of every `views` axis."""
        return _in_order(self.camera[~self.cohort])

    def people(self) -> list[Person]:
        rows = collections.defaultdict(list)
        for row, name in enumerate(self.name.tolist()):
            rows[name].append(row)
        return [
            Person(n, len(rows[n]), _in_order(self.camera[rows[n]]), bool(self.cohort[rows[n][0]]))
            for n in _in_order(self.name)
        ]

    def take(self, rows: np.ndarray | list[int]) -> "Records":
        return dataclasses.replace(self, **{key: getattr(self, key)[rows] for key in COLUMNS})

    def merge(self, new: "Records") -> "Records":
        """These records and the new ones, but no template twice for one person."""
        if new.preparation != self.preparation:
            raise InputError(
                f"the gallery's templates were made with {self.preparation}, and these with "
                f"{new.preparation}, so they cannot be compared"
            )
        columns = {k: np.concatenate([getattr(self, k), getattr(new, k)]) for k in COLUMNS}
        both = Records(**columns, preparation=self.preparation)
        if twice := set(both.names) & set(both.name[both.cohort].tolist()):
            raise InputError(f"{min(twice)!r} cannot be both enrolled and in the cohort")
        for count, most, what in (
            (len(set(both.name.tolist())), MAX_PEOPLE, "people"),
            (len(both.cameras), MAX_CAMERAS, "cameras"),
        ):
            if count > most:
                raise InputError(f"a gallery holds at most {most:,} {what}, not {count:,}")
        first: dict[tuple[str, bytes], int] = {}
        for row, name in enumerate(both.name.tolist()):
            first.setdefault((name, both.templates[row].tobytes()), row)
        return both.take(list(first.values()))

    def arranged(self, cohort: bool = False) -> np.ndarray | None:
        """The enrolled or the cohort as `[subjects, views, size, height, width]`, if there are any.

        Where somebody has far more walks than is usual, slots hold the means of several.
        """
        cameras = self.cameras
        chosen = self.take((self.cohort == cohort) & np.isin(self.camera, cameras))
        if not len(chosen):
            return None
        subject = {name: index for index, name in enumerate(_in_order(chosen.name))}
        cells = collections.defaultdict(list)
        for row, (name, camera) in enumerate(zip(chosen.name, chosen.camera, strict=True)):
            cells[subject[name], cameras.index(camera)].append(row)
        size = min(max(map(len, cells.values())), 2 * -(-len(chosen) // len(cells)), _MOST_SLOTS)
        subjects = -(-len(subject) // _PEOPLE_A_STEP) * _PEOPLE_A_STEP
        grid = np.zeros((subjects, len(cameras), size, *self.templates.shape[1:]), np.float16)
        for cell, rows in cells.items():
            walks = reframe_all(chosen.templates[rows])
            if len(rows) > size:
                walks = np.array([part.mean(axis=0) for part in np.array_split(walks, size)])
            grid[cell][: len(walks)] = walks
        return grid


def check_templates(templates: np.ndarray) -> None:
    if not (templates.min() >= 0 and templates.max() <= 1.001):
        raise InputError("a template's values must lie between 0 and 1")
    if not (templates.max(axis=(-2, -1)) > templates.min(axis=(-2, -1))).all():
        raise InputError("a template is blank")


def _in_order(labels: np.ndarray) -> list[str]:
    return sorted(set(labels.tolist()), key=natural_key)
