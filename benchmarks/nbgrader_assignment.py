"""Generate an nbgrader assignment that has hidden tests, and submissions for it."""

import re
from typing import NamedTuple

from peers import KERNEL_SPEC, PeerTests, SampleSubmission, make_nbgrader_cell


class Question(NamedTuple):
    correct_answer: str
    wrong_answer: str
    visible_test: str
    hidden_test: str


PROVIDED_CODE = """import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

X, y = load_wine(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)"""
QUESTIONS = {
    "standardise": Question(
        "def standardise(A, like):\n    return (A - like.mean(axis=0)) / like.std(axis=0)",
        "def standardise(A, like):\n    return (A - A.mean(axis=0)) / A.std(axis=0)",
        "assert np.allclose(standardise(X_train, X_train).mean(axis=0), 0)",
        "assert np.allclose(standardise(np.array([[3.0], [7.0]]), np.array([[1.0], [3.0]])), [[1], [5]])",
    ),
    "model": Question(
        "model = KNeighborsClassifier(3).fit(standardise(X_train, X_train), y_train)",
        "model = KNeighborsClassifier(3).fit(X_train, y_train)",
        "assert model.n_neighbors == 3",
        "assert model.score((X_test - X_train.mean(axis=0)) / X_train.std(axis=0), y_test) > 0.9",
    ),
    "recall_of": Question(
        "def recall_of(label, truth, guess):\n    return (guess[truth == label] == label).mean()",
        "def recall_of(label, truth, guess):\n    return (truth[guess == label] == label).mean()",
        "assert recall_of(1, np.array([1, 0]), np.array([1, 0])) == 1",
        "assert recall_of(1, np.array([1, 1, 0, 0]), np.array([1, 0, 0, 0])) == 0.5",
    ),
    "share": Question(
        "share = (y_train == 0).mean()",
        "share = (y_train == 0).sum()",
        "assert 0 < share < 1",
        "assert np.isclose(share, np.bincount(y_train)[0] / len(y_train))",
    ),
}
POINTS_PER_QUESTION = 2
PEER_TESTS: PeerTests = {
    name: (POINTS_PER_QUESTION, f"{question.visible_test}\n{question.hidden_test}")
    for name, question in QUESTIONS.items()
}


def make_source_notebook() -> dict:
    """Return the instructor's notebook, with the solutions and the hidden tests."""
    solutions = {
        name: f"### BEGIN SOLUTION\n{question.correct_answer}\n### END SOLUTION" for name, question in QUESTIONS.items()
    }
    return _make_notebook(solutions, include_hidden_tests=True)


def make_submissions(count: int) -> list[SampleSubmission]:
    """Return `count` submissions. Half have one wrong answer, which in three questions only the hidden test detects."""
    submissions, full_score = [], POINTS_PER_QUESTION * len(QUESTIONS)
    for index in range(count):
        wrong_question_name = list(QUESTIONS)[index // 2 % len(QUESTIONS)] if index % 2 else None
        answers = {}
        for name, question in QUESTIONS.items():
            answer = question.wrong_answer if name == wrong_question_name else question.correct_answer
            answers[name] = re.sub(r"\bA\b", f"A{index}", answer)  # makes each submission distinct
        notebook = _make_notebook(answers, include_hidden_tests=False)
        score = full_score - POINTS_PER_QUESTION if wrong_question_name else full_score
        submissions.append(SampleSubmission(f"s{index:03}", notebook, score, score))
    return submissions


def _make_notebook(answers: dict[str, str], include_hidden_tests: bool) -> dict:
    cells: list[dict] = [make_nbgrader_cell("provided", PROVIDED_CODE) | {"metadata": {}}]
    for name, question in QUESTIONS.items():
        test_code = question.visible_test
        if include_hidden_tests:
            test_code += f"\n### BEGIN HIDDEN TESTS\n{question.hidden_test}\n### END HIDDEN TESTS"
        cells.append(make_nbgrader_cell(f"{name}-answer", answers[name]))
        cells.append(make_nbgrader_cell(name, test_code, POINTS_PER_QUESTION))
    return {"nbformat": 4, "nbformat_minor": 5, "metadata": {"kernelspec": KERNEL_SPEC}, "cells": cells}
