"""What each ingredient of the robust method earns."""

from typing import Any

from ml_collections import ConfigDict

from gaitjax.configs import base

# The settings that take each ingredient away.
ABLATIONS: dict[str, dict[str, Any]] = {
    "nothing": {},
    "camera weights": {"robust_fusion": False},
    "trust in parts": {"distrust": 0.0},
    # So high a floor makes the logarithm a straight line, whose slope the view's cost must match.
    "logarithm": {"floor": 100.0, "view_cost": 0.01},
    "view misfit": {"view_cost": 0.0},
    "parts": {"parts": 1},
    "scatter of walks": {"walks": 0.0},
    "scatter of people": {"people": 0.0},
    "levelling": {"levelling": 0.0},
    "credit": {"discount": 0.0},
    "streaks": {"streaks": 0.0},
}


def get_config() -> ConfigDict:
    config = base.get_config("robust_ablations", "same_view", "")
    config.corrupted_share, config.occlusion = 0.3, False
    config.variants = [_without(name, cohort) for cohort in (False, True) for name in ABLATIONS]
    config.rows = lambda results: [
        r for r in results.rows if r.get("without", "nothing") == "nothing"
    ]
    return config


def _without(ingredient: str, cohort: bool) -> base.Choice:
    name, whole = (f"without {part}" + " with cohort" * cohort for part in (ingredient, "nothing"))
    labels, changes = {"cohort": cohort, "without": ingredient}, ABLATIONS[ingredient]
    return base.variant(
        "robust", name, labels, whole * (name != whole), cohort, cohort=cohort, **changes
    )
