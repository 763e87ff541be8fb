"""`gaitjax enroll`, `people` and `remove`: the commands that manage a gallery file."""

import json

from gaitjax.gallery.editing import enroll, list_people, remove_people
from gaitjax.gallery.records import Person
from gaitjax.io.names import few, printable
from gaitjax.io.skips import describe

from ..console import Parser, count

_NAMES_SHOWN = 30


def _count(people: list[Person]) -> str:
    cohort = sum(person.cohort for person in people)
    text = count(len(people) - cohort, "person", "people")
    return text + (f" and a cohort of {cohort:,}" if cohort else "")


def enroll_main(argv: list[str]) -> None:
    parser = Parser("gaitjax enroll", description="Add people to a gallery, or start one.")
    add = parser.add_argument
    add("gallery", help="the gallery file")
    add("source", nargs="+", help="a tree person/walk[/camera] or a data set; with --name, clips")
    add("--name", help="whose clips these are")
    add("--camera", help="which camera took them (default: told from their paths or their looks)")
    add("--cohort", action="store_true", help="learn from these people, but never name them")
    add("--subjects", default="*", help="which of a tree's people, such as 025..074 or 'a*,bob'")
    add("--walks", default="*", help="which of a tree's walks, such as nm-01..nm-04")
    parser.add_reading()
    parser.add_segmenter()
    options = parser.parse_intermixed_args(argv)

    result = enroll(
        options.gallery,
        options.source,
        options.name,
        camera=options.camera,
        cohort=options.cohort,
        layout=options.layout,
        exclude=options.exclude,
        subjects=options.subjects,
        walks=options.walks,
        segmenter=options.segmenter,
    )
    for line in result.readings:
        print(line)
    already = f" ({result.repeated:,} were there already)" if result.repeated else ""
    print(
        f"Walks added: {result.added:,}{already}. {options.gallery} holds {_count(result.people)}."
    )
    print(f"Names read: {few(result.names, _NAMES_SHOWN)}.")
    if result.new_cameras:
        print(f"New cameras: {few(result.new_cameras, _NAMES_SHOWN)}.")
    for line in describe(result.skipped):
        print(f"Skipped {line}")
    for first, second in result.same_walks:
        print(
            f"Warning: the same walk is enrolled as both {first!r} and {second!r}. Clips that "
            "match both get no name until you remove the wrong one."
        )
    print("\n".join(result.advice))


def people_main(argv: list[str]) -> None:
    parser = Parser("gaitjax people", description="List the people in a gallery.")
    parser.add_argument("gallery", help="the gallery file")
    parser.add_argument("--json", action="store_true", help="print one JSON line a person")
    options = parser.parse_args(argv)
    people = list_people(options.gallery)
    if options.json:
        for person in people:
            print(json.dumps(person._asdict()))
        return
    width = max((len(printable(person.name)) for person in people), default=0)
    for name, clips, cameras, cohort in people:
        seen = f"clips: {clips}; cameras: {printable(', '.join(cameras))}"
        print(f"{printable(name):{width}}  {seen}{'; cohort' * cohort}")
    print(_count(people))


def remove_main(argv: list[str]) -> None:
    parser = Parser("gaitjax remove", description="Remove people and all that derives from them.")
    parser.add_argument("gallery", help="the gallery file")
    parser.add_argument("name", nargs="+", help="whom to remove")
    options = parser.parse_args(argv)
    people = remove_people(options.gallery, options.name)
    removed = ", ".join(map(printable, options.name))
    print(f"Removed {removed}. {options.gallery} holds {_count(people)}.")


COMMANDS = {"enroll": enroll_main, "people": people_main, "remove": remove_main}
