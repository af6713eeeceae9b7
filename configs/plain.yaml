# Default models on raw pixels and word counts, over ten holdouts: the plain counterpart of tuned.yaml.
# Add `split: {duplicates: group}` to keep copies out of the test rows.
datasets: [digits, faces, faces94, 17flowers, sms]
models:
  - gaussian_nb
  - knn
  - {model: multinomial_nb, datasets: [sms]}
