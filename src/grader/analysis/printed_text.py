"""Send a text answer that has no variable to manual review, with what the student printed or wrote instead."""

import re

from grader.analysis.authorship import AuthoredText
from grader.analysis.output_parser import PrintedLine, parse_output_lines
from grader.checks.fixtures.alias_matcher import AliasMatcher
from grader.checks.fixtures.inferred_answer import InferredAnswer
from grader.checks.fixtures.multiple_choice import format_choice_instruction
from grader.evaluation.plan import GradingPlan
from grader.evaluation.runs import AnswerInferrer
from grader.exercise.loader import Exercise
from grader.runtime.protocol import RunOutput
from grader.submission.parser import Submission

# Words that commonly label a value, and so are no sign of an explanation.
_NEUTRAL_WORDS = """and the is are was of on at for my our its has model classifier test set data score scores value
values result results metric metrics final overall manual manually by hand calculated calculating calculation
computed computing class support sklearn scikit learn macro weighted avg none nan ellipsis"""
# Fragments of a repr: a keyword argument, a short dict item, a call, a snake_case name or an unfilled placeholder.
_REPR_PATTERN = re.compile(r"""\w+=\S+|['"]\w+['"]: (['"][^'" ]*['"]|[^'" ]+)|\w+\([^() ]*\)?|\b\w+_\w+|\{[^{} ]*\}""")
_MIN_SENTENCE_WORDS = 3


def infer_text_answers(plan: GradingPlan, submission: Submission, base_output: RunOutput) -> dict[str, AnswerInferrer]:
    """Return an inferrer that requests manual review for each text answer that is only printed or in a text cell."""
    exercise = plan.exercise
    rules_by_name = {name: rules for name, rules in exercise.settings.answers.items() if rules.printed}
    text_answer_names = [answer_spec.name for answer_spec in plan.answer_specs if not answer_spec.is_number]
    names = [name for name in text_answer_names if name in rules_by_name and name not in base_output.values]
    if not names:
        return {}
    choices = {choice: aliases for rules in rules_by_name.values() for choice, aliases in rules.choices.items()}
    choice_matcher = AliasMatcher(choices)
    answer_lines = [
        *_find_markdown_answers(exercise, submission, choice_matcher),
        *_find_printed_answers(exercise, submission, base_output, names, choice_matcher),
    ]
    if not answer_lines:
        return {}
    return {name: _make_review_inferrer(exercise, name, "\n".join(answer_lines)) for name in names}


def _find_printed_answers(
    exercise: Exercise, submission: Submission, base_output: RunOutput, names: list[str], choice_matcher: AliasMatcher
) -> list[str]:
    """Return the output lines that have the student's own words or name a choice.

    Return none unless some line is an explanation, or has both a choice and one of `names`.
    """
    authored_text = AuthoredText(submission, exercise.starter_code_cells)
    name_matcher = AliasMatcher({name: [] for name in names})
    neutral_words = _get_neutral_words(exercise)
    words_by_line = {}
    has_labelled_choice = False
    for line in parse_output_lines(base_output.statement_outputs, choice_matcher):
        if line.alias_matches and name_matcher.find_matches(line.text):
            has_labelled_choice = True
            student_text = line.text
        else:
            student_text = authored_text.mask_library_text(line.text)
        if re.search(r"[^\W\d_]", student_text):
            words = choice_matcher.find_unmatched_words(_REPR_PATTERN.sub(" ", student_text))
            words_by_line[line] = set(words) - neutral_words
    has_explanation = any(_is_explanation(line, words, choice_matcher) for line, words in words_by_line.items())
    if not has_labelled_choice and not has_explanation:
        return []
    return [
        line.text.strip() for line, words in words_by_line.items() if words or (line.alias_matches and not line.numbers)
    ]


def _get_neutral_words(exercise: Exercise) -> set[str]:
    """Return _NEUTRAL_WORDS, the exercise's `setup.words`, and the words in the starter's `print` calls."""
    print_lines = [line for cell in exercise.starter_code_cells for line in cell.source.split("\n") if "print(" in line]
    return set(re.findall(r"\w+", " ".join([_NEUTRAL_WORDS, *exercise.settings.setup.words, *print_lines]).lower()))


def _find_markdown_answers(exercise: Exercise, submission: Submission, choice_matcher: AliasMatcher) -> list[str]:
    """Return the lines that the student added to each text cell in which they name a choice outside a heading."""
    starter_lines = {line.strip() for cell in exercise.starter_cells for line in cell.source.split("\n")}
    answer_lines = []
    for cell in submission.text_cells[:200]:
        added_lines = [line.strip() for line in cell.source.split("\n") if line.strip() not in starter_lines]
        if any(choice_matcher.find_matches(line) and not line.startswith("#") for line in added_lines):
            answer_lines += added_lines
    return answer_lines


def _is_explanation(line: PrintedLine, words: set[str], choice_matcher: AliasMatcher) -> bool:
    """Return whether `line`, whose non-neutral words by the student are `words`, is more than a label or a heading.

    The test is lenient, because a false positive only gives the marker one more line to read.
    """
    text = _REPR_PATTERN.sub(" ", line.text).strip()
    named_choices = choice_matcher.find_names(text)
    is_sentence = text.endswith((".", "!", "。")) and not text.endswith("..")
    if any(not number.is_integer for number in line.numbers):
        return len(words) >= _MIN_SENTENCE_WORDS or bool(named_choices and words and is_sentence)
    if named_choices:
        has_other_content = line.numbers or choice_matcher.find_unmatched_words(text) or ":" in text
        is_standalone = len(named_choices) == 1 and not has_other_content
        return len(words) >= min(len(named_choices), 2) or (is_standalone and text == line.text.rstrip())
    return len(words) >= (2 if is_sentence else _MIN_SENTENCE_WORDS + 1)


def _make_review_inferrer(exercise: Exercise, name: str, text: str) -> AnswerInferrer:
    answer_rules = exercise.settings.get_answer_rules(name)
    advice = ""
    if answer_rules.choices:
        advice = f"To have it marked at once, {format_choice_instruction(name, answer_rules)}."
    return lambda run: InferredAnswer(review_text=text, advice=advice)
