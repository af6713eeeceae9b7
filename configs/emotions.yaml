# Each headline's label is a distribution over six emotions. Tuning sees the 246 trial headlines only;
# the score is the mean Pearson r on the 1,000 test headlines.
datasets: [emotions]
split: {method: given}
metric: pearson
tune_folds: 10

models:
  - model: multinomial_nb
    features: [counts]
    tune: {alpha: [0.03, 0.1, 0.3, 1, 3], counts.analyzer: [word, char_wb]}
  - model: knn
    features: [tfidf]
    params: {metric: cosine, weights: distance}
    tune: {n_neighbors: [3, 5, 9, 15, 25], tfidf.analyzer: [word, char_wb]}
