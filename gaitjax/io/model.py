"""The model file: a cross-view model's arrays in an .npz, with JSON metadata and a version."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from gaitjax.errors import InputError
from gaitjax.io.atomic import write_atomically
from gaitjax.io.dataset import Preparation
from gaitjax.io.npz import open_npz, read_metadata
from gaitjax.learned.descriptors import Layout
from gaitjax.learned.model import CrossViewModel, Maps, embed_templates
from gaitjax.subspaces import Subspace
from gaitjax.views.estimate import ViewEstimator

VERSION = 2
_METADATA = "gaitjax_model"  # the name of the array that holds the JSON


class Origin(NamedTuple):
    """What a model was fitted on. Templates given to it should be made the same way."""

    data: str = ""  # the data set's name
    views: tuple[int | str, ...] = ()  # in the order in which `embed_templates` numbers them
    preparation: Preparation | None = None  # None where the templates came ready-made
    checksums: tuple[int, ...] = ()  # of the templates, so that no run is tested on them


def save_model(path: str | Path, model: CrossViewModel, origin: Origin | None = None) -> None:
    """Write `model` atomically, as a file that only its owner can read.

    Args:
        path: The file, which is replaced if it exists.
        model: From `fit_cross_view`.
        origin: What it was fitted on, for `load_model` to give back.

    >>> import tempfile
    >>> from gaitjax import learned
    >>> templates = jax.random.uniform(jax.random.key(0), (9, 2, 1, 8, 8))
    >>> small = learned.CrossViewSettings(learned.Layout(8, 2), people=0, features=8, steps=5)
    >>> model = learned.fit_cross_view(jax.random.key(1), templates, small)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(f"{folder}/model.npz", model, Origin("noise"))
    ...     load_model(f"{folder}/model.npz")[1].data
    'noise'
    """
    origin = origin or Origin()
    metadata = {"version": VERSION, "layout": dataclasses.asdict(model.layout), **origin._asdict()}
    metadata["preparation"] = origin.preparation and origin.preparation.as_json()
    arrays: dict[str, Any] = {
        **{f"estimator_{name}": x for name, x in model.estimator.subspace._asdict().items()},
        **{f"basis_{i}": basis for i, basis in enumerate(model.bases)},
        **model.maps._asdict(),
        "estimator_centres": model.estimator.centres,
        "view_means": model.view_means,
        "origins": model.origins,
        _METADATA: json.dumps(metadata),
    }
    with write_atomically(Path(path).expanduser()) as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def load_model(path: str | Path) -> tuple[CrossViewModel, Origin]:
    """Read what `save_model` wrote. Nothing in the file is run.

    Args:
        path: The file.

    Returns:
        The `CrossViewModel`, and an `Origin` that says what it was fitted on.

    Raises:
        InputError: The file is missing, damaged, not a model, or from a newer release.

    >>> load_model("nowhere.npz")  # see save_model for a round trip
    Traceback (most recent call last):
    gaitjax.errors.InputError: there is no model file nowhere.npz
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"there is no model file {path}")
    with open_npz(path) as arrays:
        if _METADATA not in arrays:
            raise InputError(f"{path} is not a cross-view model; gaitjax run cross_view makes one")
        try:
            metadata = read_metadata(arrays[_METADATA], VERSION, path)
            model = _assemble(arrays, metadata["layout"], metadata["version"])
            preparation = metadata["preparation"] and Preparation(**metadata["preparation"])
            views, checksums = tuple(metadata["views"]), tuple(metadata.get("checksums", ()))
            return model, Origin(metadata["data"], views, preparation, checksums)
        except InputError:
            raise
        except (TypeError, IndexError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error}".splitlines()[0]) from error


def _assemble(
    arrays: Mapping[str, np.ndarray], fields: dict[str, Any], version: int
) -> CrossViewModel:
    fields["descriptors"] = tuple(fields["descriptors"])
    layout = Layout(**fields)
    stored: Mapping[str, Any] = {k: jax.device_put(arrays[k]) for k in arrays if k != _METADATA}
    subspace = Subspace(*(stored[f"estimator_{name}"] for name in Subspace._fields))
    model = CrossViewModel(
        layout,
        ViewEstimator(subspace, stored["estimator_centres"]),
        tuple(stored[f"basis_{i}"] for i in range(len(layout.descriptors))),
        stored["view_means"],
        Maps(*(stored[name] for name in Maps._fields)),
        stored["origins"] if version > 1 else 0 * stored["linear"][:, :, 0],
    )
    weights = *model.bases, model.view_means, *model.maps, model.origins
    finite = all(np.isfinite(x).all() for x in weights)
    if not finite or len(model.estimator.centres) > max(model.view_means.shape[1], 2):
        raise ValueError("its weights are not finite, or not for the same views")
    # Tracing raises now, while the file can be named, if the arrays do not fit together.
    template = (1 + layout.harmonics, layout.size, layout.size)[-layout.template_axes :]
    jax.eval_shape(embed_templates, model, jax.ShapeDtypeStruct(template, np.float32))
    return model
