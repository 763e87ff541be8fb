"""`gaitjax identify`: name the walker in a clip, or say unknown."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

from gaitjax.errors import InputError, require
from gaitjax.gallery.answers import CameraUse, Identification
from gaitjax.gallery.identification import FALSE_ACCEPT, Gallery, check_query, open_gallery
from gaitjax.gallery.review import mixed_segmenters
from gaitjax.io.listing import VIDEO, survey
from gaitjax.io.load import as_footage
from gaitjax.io.names import printable
from gaitjax.io.template import Template

from ..console import Parser, count


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser("gaitjax identify", description="Name the walker in a clip, or say unknown.")
    add = parser.add_argument
    add("gallery", help="the gallery file")
    add("clip", nargs="+", help="a video, a folder of frames, a GEI or an OpenGait file")
    add("--each", action="store_true", help="each clip is a query, not a camera on the same walk")
    add("--json", action="store_true", help="print one JSON line a query")
    add("--top", type=int, default=5, help="how many candidates (default: %(default)s)")
    add(
        "--false-accept",
        type=float,
        default=FALSE_ACCEPT,
        metavar="RATE",
        help="the share of strangers who may get a name (default: %(default)s)",
    )
    add("--closed-set", action="store_true", help="everybody is enrolled: give the best name")
    add("--model", metavar="FILE", help="a cross-view model, for cameras that the gallery lacks")
    add("--picture", type=Path, metavar="FILE.png", help="draw the matches and what counted")
    add(
        "--video", type=Path, metavar="FILE.mp4", help="write the video again, with the names on it"
    )
    parser.add_segmenter()
    return parser.parse_intermixed_args(argv)


def _check_output(flag: str, suffix: str, options: argparse.Namespace) -> Path | None:
    path = getattr(options, flag) and getattr(options, flag).expanduser()
    if path is None:
        return None
    require(
        not options.each or len(options.clip) == 1,
        f"--{flag} shows one query, so it does not go with --each",
    )
    if path.suffix.lower() != suffix or not path.parent.is_dir():
        raise InputError(f"--{flag} must be a {suffix} file in a folder that exists, not {path}")
    inputs = [Path(given).expanduser().resolve() for given in (options.gallery, *options.clip)]
    if any(path.resolve().is_relative_to(given) for given in inputs):
        raise InputError(f"--{flag} would change the gallery or a clip: {path}")
    return path


def _as_json(result: Identification, clips: list[str], **times: float) -> str:
    uses = zip(clips, result.cameras, strict=True)
    return json.dumps(
        times
        | result._asdict()
        | {
            "candidates": [candidate._asdict() for candidate in result.candidates],
            "cameras": [{"clip": clip} | use._asdict() for clip, use in uses],
        }
    )


def _seen(use: CameraUse) -> str:
    facts = ["a ready template" if use.frames is None else count(use.frames, "frame")]
    facts += [f"{use.cycles:g} cycles"] if use.cycles else []
    facts += [f"direction: {use.direction}"] if use.direction else []
    facts += [f"camera: {printable(use.camera)}" if use.camera else "the cross-view model"]
    return "; ".join(facts)


def _as_text(
    result: Identification, clips: list[str], options: argparse.Namespace, **times: float
) -> str:
    verdict = f"unknown ({result.reason})" if result.identity is None else result.identity
    subject = clips[0] if len(clips) == 1 else f"{len(clips)} cameras"
    subject += ", {start:.1f} to {end:.1f} s".format(**times) if times else ""
    lines = [f"{printable(subject)}: {printable(verdict)}"]
    lines += [f"  {score:6.1f}  {printable(name)}" for name, score in result.candidates]
    if result.threshold is not None and not options.closed_set:
        rate = f"{100 * options.false_accept:g}% false accepts"
        lines.append(f"  threshold {result.threshold:.1f}, for {rate}")
    for clip, use in zip(clips, result.cameras, strict=True):
        place = f" in {printable(clip)}" * (len(clips) > 1)
        trouble = f" ({use.trouble})" * (use.trouble not in ("", result.reason))
        lines.append(f"  seen{place}: {_seen(use)}{trouble}")
    return "\n".join(lines)


def _say(
    result: Identification, clips: list[str], options: argparse.Namespace, **times: float
) -> None:
    text = (
        _as_json(result, clips, **times)
        if options.json
        else _as_text(result, clips, options, **times)
    )
    print(text, flush=True)


def _draw(
    gallery: Gallery, read: list[Template], result: Identification, picture: Path | None
) -> None:
    if picture:
        from gaitjax.gallery.picture import draw_match  # late, as matplotlib is slow to import

        draw_match(gallery, np.array([clip.gei for clip in read]), result, picture)


def _watch(gallery: Gallery, clip: str, options: argparse.Namespace) -> None:
    """Answers for each walk as it ends. The picture is of the first."""
    rules = {key: getattr(options, key) for key in ("false_accept", "top", "closed_set")}
    drawn = []
    for number, (walk, answer) in enumerate(gallery.watch(clip, **rules)):
        _say(answer, [clip], options, start=round(walk.start, 2), end=round(walk.end, 2))
        drawn += [(walk.boxes, answer.identity)] * bool(options.video)
        if not number:
            _warn_of_segmenters(gallery, [walk.template])
            _draw(gallery, [walk.template], answer, options.picture)
    if options.video and (footage := as_footage(clip)):
        from gaitjax.io.video.writing import with_names, write_video

        write_video(options.video, with_names(footage, drawn))


def _warn_of_segmenters(gallery: Gallery, read: list[Template]) -> None:
    if foreign := {clip.segmenter for clip in read} - set(gallery.records.segmenter.tolist()):
        print("Warning:", *mixed_segmenters(gallery.records, *foreign), file=sys.stderr)


def main(argv: list[str]) -> None:
    options = _parse(argv)
    queries = [[clip] for clip in options.clip] if options.each else [options.clip]
    check_query(len(queries[0]), options.false_accept, options.top)
    options.picture, options.video = (
        _check_output("picture", ".png", options),
        _check_output("video", ".mp4", options),
    )
    gallery = open_gallery(options.gallery, options.model, segmenter=options.segmenter)
    watched = [len(clips) == 1 and as_footage(clips[0]) is not None for clips in queries]
    require(watched[0] or not options.video, "--video needs one clip, of video or photographs")
    # Other clips are read first, so that a bad one cannot leave half an answer.
    read = [
        gallery.read(clips) for clips, stream in zip(queries, watched, strict=True) if not stream
    ]
    _warn_of_segmenters(gallery, [clip for walk in read for clip in walk])
    results = gallery.answer(read, options.false_accept, options.top, options.closed_set)
    answers, failures = zip(read, results, strict=True), []
    for clips, stream in zip(queries, watched, strict=True):
        if stream:
            try:
                _watch(gallery, clips[0], options)
            except InputError as error:  # an empty video must not hide the others' answers
                failures.append(str(error))
        else:
            walk, result = next(answers)
            _say(result, clips, options, **_whole_of(clips) if options.json else {})
            _draw(gallery, walk, result, options.picture)
    require(not failures, "; ".join(failures))


def _whole_of(clips: list[str]) -> dict[str, float]:
    """The times of a video of silhouettes, which is one walk."""
    path = Path(clips[0]).expanduser()
    if len(clips) > 1 or path.suffix.lower() not in VIDEO or path.is_dir():
        return {}
    from gaitjax.io.video.pictures import duration

    return {"start": 0.0, "end": round(duration(survey(path).folders[0]) or 0, 2)}
