from .errors import InputError
from .gallery.editing import enroll, list_people, remove_people
from .gallery.identification import Gallery, Identification, open_gallery
from .io.dataset import Dataset
from .io.load import load_dataset
from .io.model import load_model, save_model
from .io.synthetic import synthetic_dataset
from .learned import (
    CrossViewModel,
    CrossViewSettings,
    compare_embeddings,
    compare_templates,
    embed_templates,
    fit_cross_view,
)
from .linalg import unit_length
from .metrics import bootstrap_interval, ranks
from .recognition import fuse, group_atoms, nearest_neighbour, residual_errors
from .robust import RobustModel, fit_robust, fuse_robustly, robust_errors
from .silhouettes import align, estimate_period, gait_energy_image
from .solvers import Dictionary, Solution, factorize, solve, solve_half_quadratic
from .subspaces import Subspace, fit_l21, fit_lda, fit_pca, project
