# 70,000 pictures of clothes, on their own training and test parts.
datasets: [fashion_mnist]
models: [gaussian_nb, knn]
split: {method: given, duplicates: report}   # as published, with the few near copies left in
