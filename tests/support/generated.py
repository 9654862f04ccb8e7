"""The files of an exercise with a hidden data generator, and the code of a correct submission."""

GENERATOR = """
import pickle

def generate_files(random_state):
    numbers = random_state.randint(10**6, 10**7, 5).tolist()
    return {
        "other/numbers.txt": " ".join(map(str, numbers)),
        "inputs.pickle": pickle.dumps(random_state.randint(10**6, 10**7, 3).tolist()),
    }
"""
PROVIDED_CODE = "numbers = [int(word) for word in open('numbers.txt').read().split()]\n"
SOLUTION = "total = sum(numbers)\ndef double(x):\n    return 2 * x\n"
FILES = {
    "exercises/e/exercise.toml": 'format = 1\ntitle = "E"',
    "exercises/e/data/numbers.txt": "1 2 3",
    "exercises/e/starter.py": f"# %%\n{PROVIDED_CODE}# %%\ntotal = ...\ndef double(x):\n    ...",
    "exercises/e/checks.py": """
from grader import question

@question(points=2)
def test_total(student, reference):
    assert student.total == reference.total
""",
    "solutions/e/hidden_checks.py": """
import pickle
from grader import open_generated_file, question

@question(points=1, variants=False)
def test_double(student, reference):
    for x in pickle.load(open_generated_file("inputs.pickle")):
        assert student.double(x) == reference.double(x)
""",
    "solutions/e/hidden.toml": 'variants = [{ data = "other" }]',
    "solutions/e/hidden_data_generator.py": GENERATOR,
    "solutions/e/mistakes.toml": """
[[mistake]]
id = "short"
code = "total = sum(numbers[1:])"
why = "One is left out."
share = 0.5
""",
    "solutions/e/secret.toml": "public = true",
    "solutions/e/solution.py": SOLUTION,
}
