"""Extract each question's answer from a submission: what a marker reads, and the digest that a mark refers to."""

import hashlib
import re
from functools import cached_property

from grader.evaluation.scoring import ScoredQuestion
from grader.exercise.cell_matching import get_text_lines, is_blank_answer
from grader.exercise.loader import Exercise
from grader.result import Answer, Listing, QuestionResult, TextCell
from grader.submission import embedded_images
from grader.submission.module_text import DEFINITION_PATTERN
from grader.submission.parser import Submission
from grader.submission.script_splitter import Cell

_MAX_IMAGE_BYTES = 30 * 2**20  # the total length of the data URIs in a submission's text cells
_MAX_SUMMARY_LENGTH = 20_000
# A top-level statement: an unindented line, with its indented lines and continuation clauses.
_STATEMENT_PATTERN = re.compile(r"^[^\s#].*(?:\n+[ \t)\]}].*|\n+(?:else|elif|except|finally)\b.*)*", re.MULTILINE)
# What a statement may set or change: a definition's name, an assignment's left side, or a method call's object.
_TARGETS_PATTERN = re.compile(
    r"\b(?:def|class) +(\w+)|^[ \t]*([^=#\n]{1,200}?)(?<![=!<>])=(?!=)|^[ \t]*(\w+)\.", re.MULTILINE
)
# The repr of a plotting call's result contains an address, which differs between runs.
_MEMORY_ADDRESS_PATTERN = re.compile(r" at 0x[0-9a-fA-F]+")
_IMAGE_PATTERN = re.compile(r"!\[[^\[\]]{0,200}\]\([^()]{0,300}\)|<img [^<>]{0,500}>")


class AnswerExtractor:
    """Finds the code, text and images of `submission` that make up each answer."""

    def __init__(self, exercise: Exercise, submission: Submission, listings: tuple[Listing, ...]) -> None:
        self._exercise, self._submission, self._listings = exercise, submission, listings

    def extract_answers(
        self, questions: list[QuestionResult], scored_questions: list[ScoredQuestion]
    ) -> dict[str, Answer]:
        """Return an Answer by question id. Unless the question is under manual review, it holds only a digest."""
        scored_by_id = {scored.check.id: scored for scored in scored_questions}
        answers = {}
        for question in questions:
            scored_question = scored_by_id.get(question.id)
            if scored_question and question.status == "review":
                answers[question.id] = self._extract_review_answer(question, scored_question)
            else:
                statements = [source for _, source in self._find_assigning_statements(scored_question)]
                sources = statements or [cell.source for cell in self._submission.cells]
                sources += [self._listings[index].source for index in self._edited_module_indexes]
                answers[question.id] = Answer(digest=_compute_digest([question.score, question.max_score, *sources]))
        return answers

    @cached_property
    def text_cells(self) -> tuple[TextCell, ...]:
        """The text cells that the student wrote, with as many embedded images as fit in _MAX_IMAGE_BYTES."""
        text_cells, remaining_bytes = [], _MAX_IMAGE_BYTES
        for cell in self._student_markdown_cells:
            images = {}
            for url in embedded_images.IMAGE_URL_PATTERN.findall(cell.source):
                data_uri = self._submission.images.get(url, "")
                if data_uri and len(data_uri) <= remaining_bytes:
                    images[url] = data_uri
                    remaining_bytes -= len(data_uri)
            text_cells.append(TextCell(after_cell=cell.preceding_code_cell_count, source=cell.source, images=images))
        return tuple(text_cells)

    @cached_property
    def _edited_module_indexes(self) -> list[int]:
        """The index among the listings of each module that the student wrote or changed."""
        modules = enumerate(self._submission.modules, len(self._submission.cells))
        return [index for index, module in modules if module.is_edited]

    @cached_property
    def _student_markdown_cells(self) -> list[Cell]:
        """The text cells that are not blank and have a line that the starter lacks."""
        starter_lines = {line for cell in self._exercise.starter_cells if cell.is_text for line in get_text_lines(cell)}
        return [
            cell
            for cell in self._submission.text_cells
            if not starter_lines >= set(get_text_lines(cell)) and not is_blank_answer(cell)
        ]

    @cached_property
    def _statements(self) -> list[tuple[int, str, set[str]]]:
        """The cell index, source and apparently modified names of each top-level statement.

        These come from regular expressions, because the judge never passes a student's code to the parser.
        """
        statements = []
        for cell_index, cell in enumerate(self._submission.cells):
            for statement in _STATEMENT_PATTERN.findall(cell.source):
                targets = [part for parts in _TARGETS_PATTERN.findall(statement) for part in parts]
                names = {name for target in targets for name in re.findall(r"\w+", target.split("(", 1)[0] or target)}
                statements.append((cell_index, statement, names))
        return statements

    def _find_assigning_statements(self, scored: ScoredQuestion | None) -> list[tuple[int, str]]:
        """Return the cell index and source of each statement that modifies a variable that `scored` reads."""
        if not scored:
            return []
        resolved_names = scored.check_results[0].output.variable_by_answer
        names = {resolved_names.get(name, name) for name in scored.names} - set(self._exercise.settings.provided_names)
        return [(cell_index, source) for cell_index, source, targets in self._statements if names & targets]

    def _extract_review_answer(self, question: QuestionResult, scored: ScoredQuestion) -> Answer:
        requested_cells = scored.check_results[0].context.requested_cells
        if requested_cells is not None:  # the check called `student.written`
            cell_ids = {id(cell) for cell in requested_cells}
            cell_indexes = [index for index, cell in enumerate(self._submission.cells) if id(cell) in cell_ids]
            text_indexes = [index for index, cell in enumerate(self._student_markdown_cells) if id(cell) in cell_ids]
            return self._build_answer("", cell_indexes, text_indexes)
        module_indexes = self._find_related_modules(scored)
        if not question.manual:
            return self._build_answer(question.answer, module_indexes, [])
        assigning_indexes = list(dict.fromkeys(index for index, _ in self._find_assigning_statements(scored)))
        candidate_indexes = assigning_indexes if scored.names else range(len(self._listings))
        plot_indexes = [index for index in candidate_indexes if self._listings[index].images]
        text_indexes = self._find_related_text_cells(question.answer, assigning_indexes)
        return self._build_answer(question.answer, plot_indexes + module_indexes, text_indexes)

    def _find_related_modules(self, scored: ScoredQuestion) -> list[int]:
        """Return the listing indexes of the edited modules that define `scored.names`, or of all if it has none."""
        return [
            index
            for index in self._edited_module_indexes
            if not scored.names or set(scored.names) & set(DEFINITION_PATTERN.findall(self._listings[index].source))
        ]

    def _find_related_text_cells(self, answer_text: str, cell_indexes: list[int]) -> list[int]:
        """Return the indexes of the text cells that have an image or directly follow a code cell in `cell_indexes`.

        If `answer_text` is empty, every text cell counts. A cell that holds only headings never does.
        """
        text_indexes = []
        for index, text_cell in enumerate(self.text_cells):
            has_content = any(line.strip() and not line.startswith("#") for line in text_cell.source.split("\n"))
            if has_content and (not answer_text or text_cell.images or text_cell.after_cell - 1 in cell_indexes):
                text_indexes.append(index)
        return text_indexes

    def _build_answer(self, answer_text: str, cell_indexes: list[int], text_indexes: list[int]) -> Answer:
        listings = [self._listings[index] for index in cell_indexes]
        text_cells = [self.text_cells[index] for index in text_indexes]
        markdown_sources = [text_cell.source.strip() for text_cell in text_cells]
        text_parts = [answer_text, *markdown_sources]
        summary_parts = [answer_text, *(_IMAGE_PATTERN.sub("[image]", source) for source in markdown_sources)]
        code_parts = []
        for listing in listings:
            code_parts += [listing.source.strip(), _MEMORY_ADDRESS_PATTERN.sub("", listing.output)]
            summary_parts += [
                listing.file and f"# {listing.file}",
                listing.source.strip(),
                *("[plot]" for _ in listing.images),
            ]
        images = [image for listing in listings for image in listing.images]
        images += [uri.encode() for text_cell in text_cells for uri in text_cell.images.values()]
        group_key = ""
        if any(text_parts) or listings:
            group_key = _compute_digest([normalize_answer_text(" ".join(text_parts)), *code_parts, *images])
        return Answer(
            digest=_compute_digest([*text_parts, *code_parts, *images]),
            group_key=group_key,
            text=answer_text,
            summary="\n\n".join(filter(None, summary_parts))[:_MAX_SUMMARY_LENGTH],
            cells=tuple(cell_indexes),
            texts=tuple(text_indexes),
        )


def normalize_answer_text(text: str) -> str:
    """Return `text` with its case, spacing and sentence punctuation normalized. Signs and symbols are kept."""
    return " ".join(re.sub(r"[.,;!](?= |$)", "", " ".join(text.casefold().split())).split())


def _compute_digest(parts: list[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        content = part if isinstance(part, bytes) else str(part).encode(errors="replace")
        digest.update(b"%d:%b" % (len(content), content))
    return digest.hexdigest()[:12]
