"""The net that a recipe trains, from its first weights to its file. Only from here is PyTorch imported."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lab.train.course import Course
from lab.train.data import Data
from lab.train.export import read_weights, to_onnx
from lab.train.fit import Fit
from lab.train.go_course import GoCourse
from lab.train.recipe import Recipe
from lab.train.xiangqi_course import XiangqiCourse

COURSES: dict[str, Course] = {"go": GoCourse(), "xiangqi": XiangqiCourse()}


def _digest(paths: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()


class Pupil:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe, self._course, self._credit = recipe, COURSES[recipe.game], ""
        if recipe.start:
            self._weights, self._credit = read_weights(self._course, recipe.game, Path(recipe.start))
        else:
            self._weights = self._course.new_weights(recipe.blocks, recipe.channels, np.random.default_rng(recipe.seed))

    def taught(self, shards: Sequence[Path]) -> bytes:
        """The net keeps the credit of the one that it began as."""
        recipe, course = self._recipe, self._course
        data = Data(shards, recipe.game, course)
        weights = Fit(recipe, course, data, self._weights, recipe.fitting_terms() | {"shards": _digest(shards)}).run()
        credit = " ".join(dict.fromkeys(filter(None, (self._credit, recipe.credit))))
        return to_onnx(course, weights, credit)
