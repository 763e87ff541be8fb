"""A learned embedding in which one person's templates from different views lie together."""

from gaitjax.learned.descriptors import Layout
from gaitjax.learned.fit import fit_cross_view
from gaitjax.learned.model import (
    CrossViewModel,
    compare_embeddings,
    compare_templates,
    embed_templates,
)
from gaitjax.learned.settings import QUICK, CrossViewSettings

__all__ = [
    "QUICK",
    "CrossViewModel",
    "CrossViewSettings",
    "Layout",
    "compare_embeddings",
    "compare_templates",
    "embed_templates",
    "fit_cross_view",
]
