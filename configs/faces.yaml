# 400 faces of 40 people, on raw pixels. Needs no download.
#   python -m bench run configs/faces.yaml
datasets: [faces]

models:
  - gaussian_nb
  - knn
  - {model: knn, name: 1nn, params: {n_neighbors: 1}}

split:
  test_size: 0.2
  seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
