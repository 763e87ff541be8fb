"""`gaitjax extract`: each walk's masks from ordinary video, with a list and a contact sheet."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from gaitjax.errors import InputError, require
from gaitjax.io.clips import Clip
from gaitjax.io.dataset import Preparation
from gaitjax.io.labels import ONE_CAMERA
from gaitjax.io.load import as_footage
from gaitjax.io.names import as_label
from gaitjax.io.video.reading import stream_walks
from gaitjax.io.video.walks import Walk

from ..console import Parser, count
from ..reports.spreadsheet import as_csv

_WALKS_SHOWN, _FRAMES_SHOWN = 300, 9
_COLUMNS = "video", "start", "end"


def _save(walk: Walk, folder: Path) -> None:
    folder.mkdir(parents=True)
    for number, mask in enumerate(walk.masks, 1):
        Image.fromarray(mask.astype(np.uint8) * 255).save(
            folder / f"{number:04}.png", compress_level=1
        )


def _strip(walk: Walk, title: str) -> Image.Image:
    masks = walk.masks[walk.masks.any(axis=(1, 2))]
    shown = masks[np.linspace(0, len(masks) - 1, _FRAMES_SHOWN).astype(int), :, 35:-35]
    template = Image.fromarray(np.uint8(255 * walk.template.gei)).resize((112, 112))
    strip = Image.new("L", (_FRAMES_SHOWN * 90 + 120, 136))
    strip.paste(Image.fromarray(np.hstack(list(shown)).astype(np.uint8) * 255), (0, 16))
    strip.paste(template, (_FRAMES_SHOWN * 90, 20))
    ImageDraw.Draw(strip).text((4, 4), f"{title}, {walk.start:.1f} to {walk.end:.1f} s", 255)
    return strip


def _folders(out: Path, stem: str) -> Iterator[Path]:
    """One for each track, as nothing tells yet which of them are the same person."""
    free = (out / f"{stem.lstrip('.')}-{number:03}" for number in itertools.count(1))
    return (folder for folder in free if not folder.exists())


def _extract(
    video: str, clip: Clip, out: Path, walks: list[dict], left: list[dict], strips: list
) -> None:
    people, folders = dict[int, Path](), _folders(out, as_label(Path(video).absolute().stem))
    for update in stream_walks(clip, Preparation()):
        for walk in update.walks:
            person = people[walk.person] = people.get(walk.person) or next(folders)
            folder = person / f"walk-{len(list(person.glob('*'))) + 1:02}" / ONE_CAMERA
            _save(walk, folder)
            facts = {
                key: getattr(walk.template, key) for key in ("direction", "frames", "segmenter")
            }
            place = folder.relative_to(out).as_posix()
            times = {"start": round(walk.start, 2), "end": round(walk.end, 2)}
            walks.append({"video": video} | times | {"folder": place} | facts)
            strips += [_strip(walk, place)] if len(strips) < _WALKS_SHOWN else []
        for start, end, trouble, _ in update.left_out:
            left.append(
                {
                    "video": video,
                    "start": round(start, 2),
                    "end": round(end, 2),
                    "reason": trouble.explained(),
                }
            )


def main(argv: list[str]) -> None:
    parser = Parser("gaitjax extract", description="Write the masks of each walk in some videos.")
    parser.add_argument("video", nargs="+", help="from a fixed camera; or a folder of photographs")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="a new or empty folder"
    )
    parser.add_segmenter()
    options = parser.parse_intermixed_args(argv)
    out, clips = (
        options.out.expanduser(),
        {v: as_footage(v, options.segmenter) for v in options.video},
    )
    for video, clip in clips.items():
        require(clip, f"{video} holds silhouettes already, and no pictures to find people in")
    require(
        not out.exists() or (out.is_dir() and not any(out.iterdir())),
        f"--out must be a new or empty folder, and {out} is not",
    )
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    walks, left, strips, failures = list[dict](), list[dict](), list[Image.Image](), []
    try:
        for video, clip in clips.items():
            try:
                _extract(video, clip, out, walks, left, strips)  # type: ignore[arg-type]
            except InputError as error:
                failures.append(str(error))
                left.append({"video": video, "reason": str(error)})
    finally:  # so that an interrupted run still lists what it wrote
        (out / "walks.csv").write_bytes(as_csv(walks, (*_COLUMNS, "folder")))
        (out / "left-out.csv").write_bytes(as_csv(left, (*_COLUMNS, "reason")))
        if strips:  # not a PNG, which OpenGait would take for a frame
            Image.fromarray(np.vstack(list(map(np.asarray, strips)))).save(
                out / "contact-sheet.jpg"
            )
    require(walks, "; ".join(failures))
    print(*failures, sep="\n", end="\n" * bool(failures))
    print(f"Wrote {count(len(walks), 'walk')} to {out}; see walks.csv and contact-sheet.jpg.")
    print(f"Left out: {len(left):,}; left-out.csv says why.")
