# Both families on a pretrained encoder's vectors. Needs the `embeddings` extra, and downloads two encoders of
# about 90 MB each. The first run encodes every sample, which takes a few minutes on a CPU; later ones take seconds.
datasets:
  - {loader: 17flowers, split: {seeds: [0, 1, 2, 3, 4]}}
  - sms

models:
  - {model: pooled_nb, features: [embed]}
  - model: knn
    features: [embed]
    params: {metric: cosine, weights: similarity}
    tune: {n_neighbors: [1, 5, 15, 45]}
