"""A factory for each built-in method, under its name in results. Each gives a `gaitjax.Method`."""

from gaitjax.methods.completion import completed
from gaitjax.methods.features import from_features
from gaitjax.methods.learned import learned
from gaitjax.methods.robust import robust
from gaitjax.methods.sparse import joint_sparse, nn, src, structure_sparse
from gaitjax.methods.view_transform import (
    direct,
    fg_svd,
    gei_lda_tsvd,
    gei_lda_tsvd_paper,
    gei_svd,
    gei_tsvd,
    lda,
)

__all__ = [
    "completed",
    "direct",
    "fg_svd",
    "from_features",
    "gei_lda_tsvd",
    "gei_lda_tsvd_paper",
    "gei_svd",
    "gei_tsvd",
    "joint_sparse",
    "lda",
    "learned",
    "nn",
    "robust",
    "src",
    "structure_sparse",
]
