# Each family at its best, on a table, on text and on images. Downloads the SMS messages.
datasets:
  - {loader: table, name: loans, path: ../datasets/loans.csv, label: repaid, group: customer, ignore: [loan_id]}
  - sms
  - faces

models: [auto_nb, auto_knn]

split: {seeds: [0, 1]}
regression: {accuracy: 0.015, brier: 0.01}
