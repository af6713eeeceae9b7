# Default models on raw pixels and word counts, over ten holdouts: the plain counterpart of tuned.yaml.
datasets: [digits, faces, faces94, 17flowers, sms]
models:
  - gaussian_nb
  - knn
  - {model: multinomial_nb, datasets: [sms]}
