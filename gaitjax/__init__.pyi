from .errors import InputError
from .gallery.editing import enroll, list_people, remove_people
from .gallery.identification import Gallery, Identification, open_gallery
from .io.dataset import Dataset, Preparation
from .io.load import load_clip, load_dataset
from .io.model import load_model, save_model
from .io.prepared import save_dataset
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
from .metrics import (
    average_precision,
    bootstrap_interval,
    cross_view_mean,
    cumulative_match,
    equal_error_rate,
    ranks,
    roc_curve,
)
from .recognition import fuse, group_atoms, nearest_neighbour, residual_errors
from .robust import RobustModel, fit_robust, fuse_robustly, robust_errors
from .silhouettes import align, estimate_period, frequency_feature, gait_energy_image
from .solvers import Dictionary, Solution, factorize, solve, solve_half_quadratic
from .subspaces import Subspace, fit_l21, fit_lda, fit_pca, project
from .sweeps import sweep, sweep_vtm_rank
from .views import (
    Vtm,
    complete_views,
    cross_view_errors,
    embed,
    estimate_view,
    fit_embedding,
    fit_view_estimator,
    fit_vtm,
    training_table,
    transform_all_pairs,
    transform_view,
    transform_views,
)
