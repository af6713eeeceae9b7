# A table with numbers, categories, missing cells and several rows for one customer. The data is synthetic.
datasets:
  - loader: table
    name: loans
    path: ../datasets/loans.csv
    label: repaid
    group: customer        # a customer's rows stay on one side of each split
    ignore: [loan_id]

models:
  - mixed_nb
  - {model: discretized_nb, params: {strategy: mdl}}
  - {model: knn, features: [scale], tune: {n_neighbors: [5, 15, 45]}}
  - majority

split: {method: kfold, folds: 5, seeds: [0, 1]}
