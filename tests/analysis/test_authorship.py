"""Library output never counts as the student's choice or explanation, and text that the student wrote always does."""

import pytest
from support import PRINT_CODE, PROVIDED_CODE, make_metrics_code, make_notebook

SEARCH = "from sklearn.model_selection import GridSearchCV\nsearch = GridSearchCV(KNeighborsClassifier(), {}, {})\n"
FRAME = "import pandas as pd\nframe = pd.DataFrame(X_test[:, :3], columns=['recall', 'mean radius', 'worst area'])\n"
LIBRARY_OUTPUT = {
    "verbose-search": SEARCH.format({"n_neighbors": [3, 5]}, "scoring='accuracy', verbose=1") + "search.fit(X, y)",
    "verbose-folds": SEARCH.format({"weights": ["uniform"]}, "scoring=['recall'], refit='recall', verbose=3")
    + "search.fit(X, y);",
    "printed-repr": SEARCH.format(
        {"weights": ["uniform", "distance"], "metric": ["euclidean", "manhattan", "cosine"]},
        "scoring=['accuracy', 'precision', 'recall'], refit='recall'",
    )
    + "print(search)",
    "info": FRAME + "frame.info()",
    "table": FRAME + "frame.describe()",
    "one-column": FRAME + "frame[['recall']].head()",
    "columns": FRAME + "print(frame.columns)",
    "warning": "from sklearn.metrics import precision_score\nprecision_score(y_test, y_test * 0)",
    "warning-source": "import numpy as np\nratio = np.ones(1) / 0 * len('recall is what this divides by zero')",
    "description": "print(load_breast_cancer().DESCR)",
    "help": "from sklearn.metrics import recall_score\nhelp(recall_score)",
    "timing": "%time predictions = y_pred.copy()",
}
SENTENCE = "Recall matters most, because a missed cancer costs far more than a false alarm."
STUDENT_OUTPUT = {
    "print": f"print({SENTENCE!r})",
    "echo": repr(SENTENCE),
    "separate-arguments": "print('I', 'choose', 'recall')",
    "placeholder": "best = 'recall'\nprint(f'I choose {best} here.')",
    "wrapped": f"import textwrap\nprint(textwrap.fill({SENTENCE.upper()!r}.lower(), 30))",
    "logged": f"import logging\nlogging.warning({SENTENCE!r})",
    "markdown": "from IPython.display import Markdown\ndisplay(Markdown('I choose <b>recall</b> here.'))",
    "rich": "import rich\nrich.print('I choose [bold]recall[/bold] here.')",
    "tqdm": f"from tqdm import tqdm\ntqdm.write({SENTENCE!r})",
    "chinese": "best = 'recall'\nprint(f'我选择{best}因为漏诊很危险。')",
}


def grade_choice(grade_file, *cells, **options):
    """Grade correct metrics followed by `cells`, and return the result of the `most_important` question."""
    result = grade_file(make_notebook(PROVIDED_CODE, make_metrics_code() + PRINT_CODE, *cells), **options)
    assert not [finding for finding in result.findings if finding.id in ("exception", "syntax-error")]
    return next(question for question in result.questions if question.id == "most_important")


@pytest.mark.parametrize("name", LIBRARY_OUTPUT)
def test_library_output_leaves_the_choice_unanswered(grade_file, name):
    assert grade_choice(grade_file, LIBRARY_OUTPUT[name]).status == "failed"


@pytest.mark.parametrize("name", STUDENT_OUTPUT)
def test_student_text_goes_to_manual_review_without_library_output(grade_file, name):
    question = grade_choice(grade_file, LIBRARY_OUTPUT["verbose-search"], STUDENT_OUTPUT[name])
    assert question.status == "review"
    assert "recall" in question.answer.lower()
    assert "Fitting" not in question.answer and "scoring" not in question.answer


def test_replayed_output_is_treated_like_computed_output(grade_file):
    cells = [LIBRARY_OUTPUT["verbose-search"], STUDENT_OUTPUT["print"]]
    first, *replayed = [grade_choice(grade_file, *cells, warm=preload) for preload in (False, True, True)]
    assert replayed == [first, first]
    assert first.answer == SENTENCE
