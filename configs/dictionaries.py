"""Table 3 of Yin et al.: PCA, LDA and l2,1 dictionaries under nearest neighbour and SRC."""

from ml_collections import ConfigDict

from gaitjax.configs import base


def get_config() -> ConfigDict:
    config = base.add_sparse_coding(base.get_config("dictionaries"))
    config.lda_shrinkage = 0.1
    config.l21_gamma = 1.0
    return config
