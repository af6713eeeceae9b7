# 17 kinds of flower on raw grey pixels, where both models do poorly. tuned.yaml shows what features add.
datasets: [17flowers]
models: [gaussian_nb, knn, majority]
