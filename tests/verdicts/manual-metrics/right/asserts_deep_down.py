# %% given
# %%
import numpy
# %%
def main():
    global accuracy, precision, recall
    numpy.testing.assert_equal(TP, 38)
    for _ in 'x':
        if FN != 5: raise ValueError
    accuracy = (TP + TN) / cm.sum()
    precision = TP / (TP + FP)
    recall = TP / (TP + FN)

if __name__ == '__main__':
    main()
# %%
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
# %%
most_important = "recall"
why = "Misses kill."
