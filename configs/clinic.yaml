# Six patients: small enough to check by hand. What has a sneezing builder got?
#   python -m bench train configs/clinic.yaml --model categorical_nb --out clinic.skops
#   printf 'symptom,job\nsneeze,builder\n' | python -m bench predict clinic.skops - --explain
datasets:
  - {loader: table, name: clinic, path: ../datasets/clinic.csv, label: illness}
models:
  - categorical_nb
  - {model: categorical_nb, name: unsmoothed, params: {alpha: 0}}
split: {method: kfold, folds: 6, seeds: [0], stratify: false}   # leave one out
