# The protocol of most tutorials: default models on one unstratified holdout.
# Photographs are grey, 180 wide and 200 high; text is counts of a-z words.
datasets: [digits, 17flowers, faces94, {loader: sms, features: [{counts: {tokens: ascii}}]}]
models:
  - gaussian_nb
  - knn
  - {model: multinomial_nb, datasets: [sms]}
split: {method: holdout, test_size: 0.2, seeds: [22], stratify: false, duplicates: report}
