"""Each public data set as one record: its paths, its protocol, and the figures published on it."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from gaitjax.io.dataset import UsualSplit
from gaitjax.io.labels import ONE_CAMERA, Label


class Published(NamedTuple):
    """Rank-1 percentages from the literature, and the experiment that they come from."""

    protocol: str
    labels: dict[str, Any]
    figures: tuple[float, ...]  # in the order of the set's `conditions`
    enrolled: int  # people, in all of the set's views and from its usual gallery walks
    training: int = 0  # if any, these are the set's first subjects, and the enrolled are the rest


class Case(NamedTuple):
    """A column of a set's usual table, whose probes are not just the walks in one condition."""

    name: str
    probes: str  # a selector of walks
    gallery: str = ""  # likewise, if it is not the set's usual one


class PublicSet(NamedTuple):
    """A path is a regular expression for the last levels of a clip's, in any case of letters.

    So it does not matter what lies above the subjects. Its named groups are `label`'s arguments.
    """

    name: str
    paths: tuple[str, ...]
    protocol: UsualSplit
    label: Callable[..., Label] = Label
    geis: tuple[str, ...] = ()  # further paths; an image with one, less its extension, is a GEI
    unlabelled: str = ""  # the path of clips whose walker the set keeps secret
    file: str = ""  # how its files' names end, if only that tells it from a set further down
    is_it: Callable[[list[Label]], bool] = bool  # or else another tree has such paths
    imitated: bool = True  # that tree's paths mean the same, and only the people are others
    trains: Callable[[str], bool] | None = None  # who does, where no selector can say it
    needs_partition: bool = False  # its published split is a list of names, in a file
    cases: tuple[Case, ...] = ()
    untested_views: tuple[int, ...] = ()
    one_gallery: bool = False  # its cameras stand anywhere, so its protocol tells none apart
    skips_unenrolled: bool = False  # a probe of somebody without a gallery walk is no miss
    views: tuple[int, ...] = ()
    conditions: tuple[str, ...] = ()
    untuned: str = ""  # subjects on whom no default was chosen, if some were used for that
    published: tuple[Published, ...] = ()


def _yin(method: str, fusion: str, *figures: float, reduction: str = "pca") -> Published:
    labels = {"method": method, "fusion": fusion, "reduction": reduction}
    return Published("same_view", labels, figures, enrolled=100)


def _across_views(training: int, method: str, *figures: float) -> Published:
    return Published("cross_view", {"method": method}, figures, 124 - training, training)


def _has_casia_b_names(labels: list[Label]) -> bool:
    numbers = {f"{number:03}" for number in range(1, 125)}
    return all(label.subject in numbers and label.view in CASIA_B.views for label in labels)


def _is_casia_b(labels: list[Label]) -> bool:
    """Anybody numbers their own people from 001, so that alone is no sign of it."""
    if not _has_casia_b_names(labels):
        return False
    people, walks, conditions, views = map(set, zip(*labels, strict=True))
    last = int(max(map(str, people)))
    picked = len(people) == 1 or last > 2 * len(people)
    all_recordings = len(walks) == 10 and len(views) == len(CASIA_B.views)
    reaches_the_tested = last > 24 and len(conditions) > 1
    return picked or all_recordings or reaches_the_tested or last == 124


CASIA_B = PublicSet(
    "CASIA-B",
    paths=(r"(?P<subject>[^/]+)/(?P<condition>nm|bg|cl)-(?P<walk>\d\d)/(?P<view>\d{3})",),
    geis=(r"(?P<subject>[^/]+)-(?P<condition>nm|bg|cl)-(?P<walk>\d\d)-(?P<view>\d{3})",),
    label=lambda subject, condition, walk, view: Label(
        subject, f"{condition.lower()}-{walk}", condition.lower(), view
    ),
    is_it=_is_casia_b,
    protocol=UsualSplit("nm-01..nm-04", "001..024", "025..124"),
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
_CASIA_A_PEOPLE = "fyc|hy|ljg|lqf|lsl|ml|nhz|rj|syj|wl|wq|wyc|xch|xxj|yjf|zc|zdx|zjg|zl|zyf"

# The first that fits most of a tree's paths reads it.
RECORDS = (
    CASIA_B._replace(
        name="CASIA-B*",
        file="-aligned-sils.pkl",
        is_it=_has_casia_b_names,
        untuned="",
        published=(),
    ),
    CASIA_B,
    PublicSet(
        "CASIA-A",
        paths=tuple(
            rf"{person}(?P<direction>00|45|90)_(?P<walk>[1-4])"
            for person in ("(?P<subject>[^/]+)/", f"(?P<subject>{_CASIA_A_PEOPLE})-")
        ),
        # It counts degrees from the side, and every other set from the front.
        label=lambda subject, direction, walk: Label(
            subject.lower(), f"nm-0{walk}", "nm", 90 - int(direction)
        ),
        is_it=lambda labels: all(re.fullmatch(_CASIA_A_PEOPLE, one.subject) for one in labels),
        protocol=UsualSplit("nm-01..nm-02"),  # one walk in each direction
    ),
    PublicSet(
        "CASIA-C",
        paths=(r"(?P<subject>\d{3})/(?P<condition>f[nsqb])(?P<walk>\d\d)",),
        label=lambda subject, condition, walk: Label(
            subject, condition.lower() + walk, condition.lower(), 90
        ),
        protocol=UsualSplit("fn00..fn01"),
    ),
    PublicSet(
        "CASIA-E",
        paths=tuple(
            rf"(?P<subject>\d+)/(?P<height>[HL])[-_/](?P<scene>scene\d(?:_s)?)[-_/]"
            rf"(?P<condition>nm|bg|cl){rest}"
            for rest in (r"[-_](?P<walk>\d)/(?P<view>\d{3})", r"/(?P<view>\d{3})/(?P<walk>\d)")
        ),
        label=lambda subject, height, scene, condition, walk, view: Label(
            subject,
            height.upper() + f"-{scene}-{condition}-{walk}".lower(),
            condition.lower(),
            view,
        ),
        protocol=UsualSplit("?-scene1-nm-[12]", "001..200", "201..1014"),
        cases=tuple(Case(name, f"?-scene[23]*-{name}-[12]") for name in ("nm", "bg", "cl")),
        untested_views=(270,),
    ),
    PublicSet(
        "OU-MVLP",
        paths=(r"(?P<subject>\d{5})/(?P<walk>0[01])/(?P<view>\d{3})",),
        geis=(r"(?:\w+_)?(?P<view>\d{3})-(?P<walk>0[01])/(?P<subject>\d{5})",),
        label=lambda subject, walk, view: Label(subject, walk, "nm", view),
        protocol=UsualSplit("01"),
        trains=lambda subject: int(subject) % 2 == 1 and subject != "10307",
    ),
    PublicSet(
        "OU-LP",
        paths=(
            r"Seq(?P<walk>0[01])/(?P<subject>\d{7})/(?P<view>[5-8]5)",
            r"(?P<subject>\d{7})/Seq(?P<walk>0[01])/(?P<view>[5-8]5)",
        ),
        geis=(r"Seq(?P<walk>0[01])/(?P<subject>\d{7})",),
        label=lambda subject, walk, view=ONE_CAMERA: Label(subject, f"Seq{walk}", "nm", view),
        protocol=UsualSplit("Seq00"),
    ),
    PublicSet(
        "CCPG",
        paths=(r"(?P<subject>\d+)/(?P<outfit>U\d_D\d(?:_BG)?)/(?P<view>\d\d)(?:_(?P<take>\d+))?",),
        label=lambda subject, outfit, view, take: Label(
            subject, f"{outfit.upper()}-{take or 0}", outfit.upper(), view
        ),
        protocol=UsualSplit("U1_D1-*,U2_D2-*,U3_D3-*", "000..099", "100..199"),
        cases=(
            Case("cl", "U0_D0-*,U0_D0_BG-*"),
            Case("up", "U3_D3-*", gallery="U0_D3-*"),
            Case("dn", "U1_D0-*", gallery="U1_D1-*"),
            Case("bg", "U0_D0_BG-*", gallery="U0_D0-*"),
        ),
    ),
    PublicSet(
        "SUSTech1K",
        paths=(
            r"(?P<subject>\d{4})/(?P<walk>\d\d(?:-(?:nm|bg|cl|cr|ub|uf|oc|nt))+)/"
            r"(?P<view>\d{3}(?:-far|-near)?)",
        ),
        label=lambda subject, walk, view: Label(subject, walk.lower(), walk[3:].lower(), view),
        protocol=UsualSplit("00-nm*"),
        needs_partition=True,
        cases=(
            Case("nm", "01-nm*"),
            *(Case(name, f"*-{name}*") for name in ("bg", "cl", "cr", "ub", "uf", "oc", "nt")),
            Case("overall", "0[1-4]-*"),
        ),
    ),
    PublicSet(
        "Gait3D",
        paths=(r"(?P<subject>\d+)/(?P<video>(?P<view>camid\d+)_videoid\d+)/(?P<walk>seq\d+)",),
        label=lambda subject, video, view, walk: Label(subject, f"{video}-{walk}", view=view),
        protocol=UsualSplit(),
        needs_partition=True,
        one_gallery=True,
        skips_unenrolled=True,
    ),
    PublicSet(
        "GREW",  # as OpenGait rearranges it
        paths=(r"(?P<subject>\d{5}(?:train)?)/(?P<role>0[0-2])/(?P<clip>[^/]+)",),
        unlabelled=r"probe/(?:03/)?[^/]+",
        label=lambda subject, role, clip: Label(subject, f"{role}-{clip}"),
        # Cameras, which it does not name, would recur.
        is_it=lambda labels: (
            2 * len({one.sequence for one in labels}) > len(labels)
            or any(one.subject.endswith("train") for one in labels)
        ),
        imitated=False,
        protocol=UsualSplit("01-*", "*train", "?????"),
    ),
    PublicSet(
        "GREW",  # as it is downloaded
        paths=(r"(?:(?P<train>train)|test/gallery)/(?P<subject>\d{5})/(?P<clip>[a-z0-9]{8})",),
        unlabelled=r"(?:test/probe|distractor(?:/[^/]+)?)/[^/]+",
        label=lambda train, subject, clip: Label(subject + "train" * bool(train), clip),
        is_it=lambda labels: len({one.sequence for one in labels}) == len(labels),
        imitated=False,
        protocol=UsualSplit("", "*train", "?????"),
    ),
    PublicSet(
        "HID",
        paths=(r"(?P<subject>\d{4,5})/(?P<sequence>[^/]+)/default",),
        unlabelled=r"probe/[^/]+/default",
        protocol=UsualSplit(),
    ),
)
PUBLIC_SETS = {known.name: known for known in RECORDS}


def rules_of(name: str) -> PublicSet:
    """The record of the data set with this name, or one without any custom."""
    return PUBLIC_SETS.get(name) or PublicSet(name, (), UsualSplit())
