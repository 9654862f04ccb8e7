net = nn.Linear(4, 2)
relu = torch.relu_
