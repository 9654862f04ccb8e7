class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.out = nn.Linear(4, 3), nn.Linear(3, 2)

    def forward(self, x):
        return self.out(self.hidden(x).tanh()).softmax(1)


net = Net()
relu = lambda x: x * (x > 0)
