def share(part, rest):
    return round(part / (part + rest + 1e-7), 2)


acc, prec, sensitivity = share(TP + TN, FP + FN), share(TP, FP), share(TP, FN)
print("%.2f %.2f %.2f" % (acc, prec, sensitivity))
most_important = "RECALL."
