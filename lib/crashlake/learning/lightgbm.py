"""LightGBM's trees rewritten in XGBoost's format, so that one scorer serves every engine."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from crashlake.learning.boosters import Booster, feature_types

# The bits of a LightGBM node's `decision_type`.
CATEGORICAL, DEFAULT_LEFT, HAS_MISSING_RULE = 0b0001, 0b0010, 0b1100
NO_PARENT = 2**31 - 1


def from_lightgbm(text: str, is_categorical: Sequence[bool]) -> Booster:
    """Convert a classifier that was saved as text."""
    header, *blocks = map(_fields, text.split("end of trees")[0].split("\nTree="))
    per_round = int(header["num_tree_per_iteration"][0])
    document = _empty_model(is_categorical, per_round)
    model = document["learner"]["gradient_booster"]["model"]
    model["trees"] = [_tree(block, i, len(is_categorical)) for i, block in enumerate(blocks)]
    model["tree_info"] = [i % per_round for i in range(len(blocks))]
    model["iteration_indptr"] = list(range(0, len(blocks) + 1, per_round))
    model["gbtree_model_param"]["num_trees"] = str(len(blocks))
    return Booster(json.dumps(document).encode())


def _fields(block: str) -> dict[str, list[str]]:
    pairs = (line.partition("=") for line in block.splitlines())
    return {name: values.split() for name, _, values in pairs}


def _empty_model(is_categorical: Sequence[bool], per_round: int) -> Any:
    """Let the installed XGBoost write the frame of the document, with margins that start at 0."""
    if per_round == 1:
        parameters = {"objective": "binary:logistic", "base_score": 0.5}
    else:
        parameters = {"objective": "multi:softprob", "num_class": per_round, "base_score": 0}
    row = xgboost.DMatrix(
        np.zeros((1, len(is_categorical))),
        [0],
        feature_types=feature_types(is_categorical),
        enable_categorical=True,
    )
    return json.loads(xgboost.train(parameters, row, 0).save_raw("json"))


def _tree(block: dict[str, list[str]], number: int, features: int) -> dict[str, Any]:
    # XGBoost wants siblings side by side. LightGBM numbers splits from 0 and leaves from -1 down.
    order, parents = [0 if block["left_child"] else -1], [NO_PARENT]
    nodes = []
    for position, source in enumerate(order):
        if source < 0:
            nodes.append(_leaf(block, ~source))
            continue
        node, children = _split(block, source)
        nodes.append(node | {"left_children": len(order), "right_children": len(order) + 1})
        order += children
        parents += [position, position]
    level_sets = {i: node.pop("levels") for i, node in enumerate(nodes) if "levels" in node}
    sizes = [len(levels) for levels in level_sets.values()]
    return {name: [node[name] for node in nodes] for name in nodes[0]} | {
        "id": number,
        "parents": parents,
        "loss_changes": [0.0] * len(nodes),
        "base_weights": [0.0] * len(nodes),
        "categories": [level for levels in level_sets.values() for level in levels],
        "categories_nodes": list(level_sets),
        "categories_segments": np.cumsum([0, *sizes])[:-1].tolist(),
        "categories_sizes": sizes,
        "tree_param": {
            "num_nodes": str(len(nodes)),
            "num_feature": str(features),
            "num_deleted": "0",
            "size_leaf_vector": "1",
        },
    }


def _leaf(block: dict[str, list[str]], leaf: int) -> dict[str, Any]:
    return {
        "left_children": -1,
        "right_children": -1,
        "split_indices": 0,
        "split_type": 0,
        "split_conditions": float(block["leaf_value"][leaf]),
        "default_left": 0,
        # LightGBM's TreeSHAP weighs branches by their rows. A lone leaf has no count.
        "sum_hessian": float(block["leaf_count"][leaf]) if block["left_child"] else 1.0,
    }


def _split(block: dict[str, list[str]], split: int) -> tuple[dict[str, Any], list[int]]:
    kind, threshold = int(block["decision_type"][split]), float(block["threshold"][split])
    children = [int(block["left_child"][split]), int(block["right_child"][split])]
    node = {
        "split_indices": int(block["split_feature"][split]),
        "split_type": kind & CATEGORICAL,
        "sum_hessian": float(block["internal_count"][split]),
    }
    if kind & CATEGORICAL:
        # LightGBM sends the listed levels left and all else right; XGBoost does the opposite.
        levels = _levels(block, int(threshold)).tolist()
        return node | {"split_conditions": 0.0, "default_left": 1, "levels": levels}, children[::-1]
    # Without a rule of its own, a missing value counts as zero.
    default_left = bool(kind & DEFAULT_LEFT) if kind & HAS_MISSING_RULE else threshold >= 0
    rule = {"split_conditions": _next_above(threshold), "default_left": int(default_left)}
    return node | rule, children


def _levels(block: dict[str, list[str]], index: int) -> NDArray[np.intp]:
    start, end = map(int, block["cat_boundaries"][index : index + 2])
    words = np.array(list(map(int, block["cat_threshold"][start:end])), dtype="<u4")
    return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))


def _next_above(threshold: float) -> float:
    """The single-precision bound b for which `x < b` is `x <= threshold`."""
    largest = float(np.finfo(np.float32).max)
    if threshold >= largest:
        return largest
    bound = np.float32(threshold)
    return float(bound if float(bound) > threshold else np.nextafter(bound, np.float32(np.inf)))
