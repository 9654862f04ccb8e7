"""`preserve_kernel_state` undoes what checks change in PyTorch, when they run in a student's kernel."""

import sys

import pytest

from grader.student.kernel_state import preserve_kernel_state

pytestmark = pytest.mark.torch


@pytest.fixture
def torch():
    """Import PyTorch here, so that this module can be collected without it."""
    import torch

    return torch


def test_random_sequence_continues_after_check_seeds_generator(torch):
    torch.manual_seed(1)
    expected = [torch.rand(3).tolist(), torch.rand(3).tolist()]
    torch.manual_seed(1)
    before_check = torch.rand(3).tolist()
    with preserve_kernel_state():
        torch.manual_seed(0)
        torch.rand(5)
    assert [before_check, torch.rand(3).tolist()] == expected


def test_seed_is_discarded_if_check_imported_torch(torch, monkeypatch):
    monkeypatch.delitem(sys.modules, "torch")
    with preserve_kernel_state():
        sys.modules["torch"] = torch
        torch.manual_seed(0)
    assert torch.initial_seed() != 0


def test_default_dtype_and_grad_mode_are_restored(torch):
    with preserve_kernel_state():
        torch.set_default_dtype(torch.float64)
        torch.set_grad_enabled(False)
    assert (torch.get_default_dtype(), torch.is_grad_enabled()) == (torch.float32, True)
