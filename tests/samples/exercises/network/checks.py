import torch
from torch import nn

from grader import question


@question()
def test_forward(student):
    out = student.net(torch.ones(5, 4))
    assert isinstance(student.net, nn.Module) and isinstance(out, torch.Tensor)
    assert out.shape == (5, 2)
    assert out.dtype == torch.float32
    assert torch.allclose(out.sum(dim=1), torch.ones(5))


@question()
def test_parameters(student):
    assert sum(each.numel() for each in student.net.parameters()) == 23
    student.net(torch.ones(1, 4))[0, 0].backward()
    for each in student.net.parameters():
        assert each.requires_grad and each.grad is not None


@question()
def test_relu(student, reference):
    x = torch.tensor([-1.0, 2.0])
    assert student.relu(x) == reference.relu(x)
    torch.testing.assert_close(student.relu(x), torch.tensor([0.0, 2.0]))
    assert torch.equal(x, torch.tensor([-1.0, 2.0]))
