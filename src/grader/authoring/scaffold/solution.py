mean = lengths.mean()
spread = lengths.max() - lengths.min()
share_long = (lengths > 5).mean()
