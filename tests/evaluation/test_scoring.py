"""Scores and findings for the manual-metrics exercise, on the base dataset and on its variants."""

import itertools

import pytest
from support import (
    CHOICE_CODE,
    FORMULAS,
    PRINT_CODE,
    PROVIDED_CODE,
    make_answer_code,
    make_metrics_code,
    make_notebook,
    make_script,
    make_solution_notebook,
)

from grader.engine.evaluator import evaluate_submission
from grader.engine.grader import Grader
from grader.evaluation.runs import decode_answer
from grader.exercise import catalog
from grader.exercise.private_files import resolve_private_files
from grader.sandbox.session import Session
from grader.secret_variants import setup
from grader.submission.parser import parse_submission

_, PRECISION, RECALL = FORMULAS.values()


@pytest.mark.slow
def test_no_wrong_ratio_of_sums_passes_any_metric(grade_file):
    sums = [
        " + ".join(terms) for size in range(1, 5) for terms in itertools.combinations(("TP", "FN", "FP", "TN"), size)
    ]
    passing_ratios = []
    for numerator, denominator in itertools.product(sums, sums):
        # A rounded ratio is the hardest to distinguish from the correct answer.
        answer_code = f"accuracy = precision = recall = round(({numerator}) / ({denominator}), 2)"
        result = grade_file(make_script(PROVIDED_CODE, answer_code), warm=True)
        passing_ratios += [
            (question.id, numerator, denominator) for question in result.questions if question.status == "passed"
        ]
    assert len(sums) ** 2 == 225
    assert sorted(passing_ratios) == [
        ("accuracy", "TP + TN", "TP + FN + FP + TN"),
        ("precision", "TP", "TP + FP"),
        ("recall", "TP", "TP + FN"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("manual-metrics", make_script(PROVIDED_CODE, make_answer_code()), True),
        ("manual-metrics", make_script(PROVIDED_CODE.replace("=5", "=3"), make_answer_code(precision="1.0")), False),
        ("manual-metrics", make_script("x = 1", PROVIDED_CODE, make_answer_code()), False),
        ("thresholds", make_solution_notebook("thresholds"), True),
    ],
    ids=["unchanged", "edited", "after other code", "with hidden checks"],
)
def test_every_run_uses_snapshot_only_if_provided_code_is_unchanged(get_grader, monkeypatch, name, content, expected):
    outputs, original_start = [], Session.start_run

    def start_and_record(*args, **kwargs):
        outputs.append(original_start(*args, **kwargs))
        return outputs[-1]

    monkeypatch.setattr(Session, "start_run", start_and_record)
    grader = get_grader(name, warm=True, official=True)
    with grader.open_executor(parse_submission("a", content), grader.plan) as executor:
        evaluate_submission(grader.plan, executor, grader.plan.base_spec)
    assert [output.used_snapshot for output in outputs] == [expected] * (len(grader.exercise.datasets) + 1)


def test_answer_that_passes_only_on_base_dataset_earns_half(grade_file):
    question = grade_file(make_script(PROVIDED_CODE, make_answer_code(precision="TN / (TN + FP)"))).questions[1]
    assert (question.status, question.score) == ("failed", 1)


def test_finding_has_location_and_actual_and_expected_values(grade_file):
    (finding,) = grade_file(
        make_notebook("md:Title", PROVIDED_CODE, "\n" + make_answer_code(recall="TP / cm.sum()"))
    ).findings
    assert (finding.cell, finding.line, finding.source) == (2, 4, "recall = TP / cm.sum()")
    assert "is 0.3333, but should be 0.8837" in finding.message
    assert "with TP 30, FN 11, FP 5, TN 68 it is 0.2632, but should be 0.7317" in finding.message


def test_finding_for_wrong_counts_points_to_their_assignment(grade_file):
    (finding,) = grade_file(make_script(PROVIDED_CODE, "TN, FP, FN, TP = cm.ravel()", make_answer_code())).findings
    assert finding.source == "TN, FP, FN, TP = cm.ravel()"


def test_finding_in_script_uses_file_line_number(grade_file):
    content = make_script(PROVIDED_CODE, make_answer_code(), "accuracy = 2")
    assert grade_file(content).findings[0].line == content.count(b"\n") + 1


@pytest.mark.parametrize(
    "line",
    [
        'print("Recall, since a miss is worse.")',
        'print("In cancer detection, recall is critical:")',
        'print("Focus on recall: we missed 5 cancers")',
        'print("We should maximise recall (88.4%).")',
        'print("癌症检测中recall最重要")',
        'print("Most important metric: sensitivity")',
        'print(f"Recall ({recall:.0%}) is what I would watch here")',
        'most_important = "F1 or recall"',
        'most_important = "Not recall, I think"',
    ],
)
def test_free_text_choice_goes_to_manual_review(grade_file, line):
    result = grade_file(make_script(PROVIDED_CODE, make_metrics_code(), PRINT_CODE, line))
    assert (result.status, result.score, result.review_points) == ("passed", 8, 2)
    assert result.questions[4].status == "review"
    assert "set `most_important`" in result.findings[0].next_step


@pytest.mark.parametrize(
    ("cell", "hint"),
    [
        (f"caught = {RECALL}", "Rename `caught`"),
        (f"md:recall = {RECALL}", "markdown"),
        (f"# recall = {RECALL}", "comment"),
    ],
)
def test_misplaced_answer_gets_hint_and_no_credit(grade_file, cell, hint):
    result = grade_file(make_notebook(PROVIDED_CODE, make_metrics_code(recall="..."), cell, CHOICE_CODE))
    assert result.questions[2].score == 0
    assert hint in result.findings[0].message + result.findings[0].next_step


def test_lookup_table_of_public_values_fails_hidden_variant(grade_file):
    content = make_script(
        PROVIDED_CODE,
        make_answer_code(recall="{(38, 5): 38 / 43, (30, 11): 30 / 41, (39, 4): 39 / 43}.get((TP, FN), 0.5)"),
    )
    assert grade_file(content).status == "passed"
    official = grade_file(content, official=True)
    assert (official.score, [finding.id for finding in official.findings]) == (9, ["hidden-variant"])


def test_hidden_variant_does_not_change_result_of_computed_answers(grade_file):
    for content in (
        make_script(PROVIDED_CODE, f'print("Recall", {RECALL})'),
        make_script(PROVIDED_CODE, make_answer_code(precision=RECALL, recall=PRECISION)),
    ):
        assert grade_file(content, official=True, warm=True) == grade_file(content)


def test_hardcoded_percentage_fails_secret_variants():
    exercise = catalog.find_exercise("manual-metrics")
    private = resolve_private_files(exercise, None, False)
    recordings = [*exercise.reference.recordings, *private.recordings[1:]]
    known_values = [decode_answer(recording.values["recall"]) for recording in recordings]
    computed_code = make_answer_code(recall=f"100 * {RECALL}")
    hardcoded_code = make_answer_code(recall=f"100 * {RECALL} if {RECALL} in {known_values} else 50")
    with Grader(exercise, private) as grader:
        grader.use_secret_variants(setup.prepare_secret_variants(grader, private))
        results = [
            grader.grade_submission(parse_submission("a", make_script(PROVIDED_CODE, answer_code)))
            for answer_code in (computed_code, hardcoded_code)
        ]
    assert [result.score for result in results] == [10, 9]
