# fails = ["most_important"]
# finding = "unanswered"
# notes = ["blank-answer"]
# %% given
# %%
print('Calculating accuracy...')
# %%
accuracy = (TP + TN) / cm.sum()
precision = TP / (TP + FP)
recall = TP / (TP + FN)
# %%
print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")
# %%
print(f'The recall of the model on the test set is {recall:.2f}')
