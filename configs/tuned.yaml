# Suitable features, with the remaining choices made by cross-validation inside each split's training rows.
datasets:
  - faces
  - loader: 17flowers
    size: [128, 128]
    color: true
    features:
      - {union: [color_histogram, hog], weights: [1, 2]}
  - loader: sms
    features:
      - counts: {analyzer: char, ngram_range: [2, 5]}

models:
  - model: knn
    datasets: [faces]
    features: [pca, lda]
    tune: {pca.n_components: [40, 60, 80], n_neighbors: [1, 3], metric: [euclidean, cosine]}
  - model: gaussian_nb
    datasets: [faces]
    features: [pca, lda]
    tune: {pca.n_components: [40, 60, 80], var_smoothing: [1e-9, 0.1, 1]}

  - model: knn
    name: flower_knn
    datasets: [17flowers]
    features: [pca, lda]
    params: {weights: distance}
    tune: {pca.n_components: [100, 150], n_neighbors: [9, 15, 25], metric: [euclidean, cosine]}
  - model: gaussian_nb
    name: flower_nb
    datasets: [17flowers]
    features: [pca, lda]
    tune: {pca.n_components: [100, 150], var_smoothing: [1e-9, 0.1, 1]}

  - model: bernoulli_nb
    datasets: [sms]
    tune: {alpha: [0.001, 0.01, 0.1, 1], counts.analyzer: [char, char_wb], counts.min_df: [1, 2]}
  - model: knn
    name: sms_knn
    datasets: [sms]
    features: [sklearn.feature_extraction.text.TfidfTransformer]
    params: {metric: cosine, weights: distance}
    tune: {n_neighbors: [1, 3, 5, 9]}
