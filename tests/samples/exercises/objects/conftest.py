import pytest


@pytest.fixture(scope="module")
def pipeline(student):
    return student.model


@pytest.fixture(params=["ab", "hello"])
def word(request):
    yield request.param
