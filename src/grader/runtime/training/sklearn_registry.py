"""List the scikit-learn calls that can be cached, and detect whether a program has patched the library."""

import importlib
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

# A cached fit may refer only to the public classes of these sklearn submodules.
_MODULES = [
    "cluster",
    "compose",
    "decomposition",
    "discriminant_analysis",
    "ensemble",
    "feature_selection",
    "impute",
    "linear_model",
    "model_selection",
    "multiclass",
    "naive_bayes",
    "neighbors",
    "neural_network",
    "pipeline",
    "preprocessing",
    "svm",
    "tree",
]
_SEARCH_CLASSES = ["GridSearchCV", "RandomizedSearchCV"]
_VALIDATION_FUNCTIONS = ["cross_val_score", "cross_validate", "cross_val_predict", "learning_curve", "validation_curve"]
_SLOW_FAMILIES = [
    "RandomForest",
    "ExtraTrees",
    "GradientBoosting",
    "HistGradientBoosting",
    "AdaBoost",
    "Bagging",
    "MLP",
]
_SLOW_ESTIMATORS = [f"{family}{task}" for family in _SLOW_FAMILIES for task in ("Classifier", "Regressor")]
SLOW_ON_LARGE_DATA = ["SVC", "SVR", "NuSVC", "LinearSVC", "LogisticRegression", "LogisticRegressionCV"]
CACHEABLE_NAMES = [*_SEARCH_CLASSES, *_VALIDATION_FUNCTIONS, *_SLOW_ESTIMATORS, *SLOW_ON_LARGE_DATA]

classes_by_name: dict[str, type] = {}
modules_by_file: dict[str, str] = {}
# For each module and class: (live namespace, its contents at `record_baseline`, is_class).
_baselines: list[tuple[Mapping[str, Any], dict[str, Any], bool]] = []


def load_classes() -> None:
    """Import `_MODULES`, and add their public classes to `classes_by_name`."""
    for module_name in _MODULES:
        for name, value in vars(importlib.import_module(f"sklearn.{module_name}")).items():
            if isinstance(value, type) and not name.startswith("_"):
                classes_by_name[name] = value


def record_baseline() -> None:
    """Record the library's unmodified attributes for `is_patched`. Call this before any student code runs."""
    for name, module in list(sys.modules.items()):
        modules_by_file[str(vars(module).get("__file__"))] = name
    sklearn_modules = [name for name in sys.modules if name.partition(".")[0] == "sklearn"]
    for name in [*sklearn_modules, "builtins", "numpy", "numpy.linalg", "numpy.random"]:
        namespace = vars(sys.modules[name])
        code_attributes = {
            key: value for key, value in namespace.items() if callable(value) or isinstance(value, ModuleType)
        }
        _baselines.append((namespace, code_attributes, False))
        for value in code_attributes.values():
            if name in sklearn_modules and isinstance(value, type) and value.__module__ == name:
                _baselines.append((vars(value), dict(vars(value)), True))


def is_patched() -> bool:
    """Return whether scikit-learn, NumPy or the builtins have been patched since `record_baseline`."""
    try:
        for namespace, baseline, is_class in _baselines:
            if not baseline.items() <= namespace.items():
                return True
            # A new name may hide an inherited method. Copying an object adds `__slotnames__`.
            if is_class and len(namespace) > len(baseline) and namespace.keys() - baseline.keys() - {"__slotnames__"}:
                return True
    except Exception:  # a replaced attribute raised in `==`
        return True
    return False
