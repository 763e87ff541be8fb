"""`gaitjax identify`: name the walker in a clip, or say unknown."""

import argparse
import json
from pathlib import Path

import numpy as np

from gaitjax.errors import InputError
from gaitjax.gallery.answers import CameraUse, Identification
from gaitjax.gallery.identification import FALSE_ACCEPT, check_query, open_gallery
from gaitjax.io.names import printable

from ..console import Parser, count


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser("gaitjax identify", description="Name the walker in a clip, or say unknown.")
    add = parser.add_argument
    add("gallery", help="the gallery file")
    add("clip", nargs="+", help="a folder of frames, a GEI, an OpenGait file or a silhouette video")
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
    return parser.parse_intermixed_args(argv)


def _check_picture(picture: Path, options: argparse.Namespace) -> None:
    if options.each and len(options.clip) > 1:
        raise InputError("--picture shows one query, so it does not go with --each")
    if picture.suffix.lower() != ".png" or not picture.parent.is_dir():
        raise InputError(f"--picture must be a .png file in a folder that exists, not {picture}")
    inputs = [Path(path).expanduser().resolve() for path in (options.gallery, *options.clip)]
    if any(picture.resolve().is_relative_to(path) for path in inputs):
        raise InputError(f"--picture would change the gallery or a clip: {picture}")


def _as_json(result: Identification, clips: list[str]) -> str:
    uses = zip(clips, result.cameras, strict=True)
    return json.dumps(
        result._asdict()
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


def _as_text(result: Identification, clips: list[str], options: argparse.Namespace) -> str:
    verdict = f"unknown ({result.reason})" if result.identity is None else result.identity
    subject = clips[0] if len(clips) == 1 else f"{len(clips)} cameras"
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


def main(argv: list[str]) -> None:
    options = _parse(argv)
    queries = [[clip] for clip in options.clip] if options.each else [options.clip]
    check_query(len(queries[0]), options.false_accept, options.top)
    picture = options.picture and options.picture.expanduser()
    if picture:
        _check_picture(picture, options)
    gallery = open_gallery(options.gallery, options.model)
    # Every clip is read first, so that a bad one cannot leave half an answer.
    read = gallery.read(options.clip)
    walks = [[clip] for clip in read] if options.each else [read]
    results = gallery.answer(walks, options.false_accept, options.top, options.closed_set)
    for result, clips in zip(results, queries, strict=True):
        text = _as_text(result, clips, options)
        print(_as_json(result, clips) if options.json else text)
    if picture:
        from gaitjax.gallery.picture import draw_match  # late, as matplotlib is slow to import

        draw_match(gallery, np.array([clip.gei for clip in read]), results[0], picture)
