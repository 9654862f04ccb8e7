from grader import question


@question()
def test_a(student, reference):
    assert student.a == reference.a


@question()
def test_b(student, reference):
    assert student.b == reference.b


@question()
def test_smallest(student, reference):
    assert student.answer == reference.answer


@question()
def test_largest(student, reference):
    assert student.answer == reference.answer


@question()
def test_frame(student, reference):
    assert student.frame == reference.frame


@question()
def test_double(student, reference):
    assert student.double == reference.double


@question(variants=False)
def test_larger(student, reference):
    assert student.larger == reference.larger


@question(variants=False)
def test_is_even(student, reference):
    assert student.is_even == reference.is_even


@question()
def test_spread(student, reference):
    assert student.spread == reference.spread
