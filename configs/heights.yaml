# Eight people: small enough to check by hand. Who is 6 feet tall, weighs 130 pounds and has 8-inch feet?
#   python -m bench train configs/heights.yaml --model gaussian_nb --out heights.skops
#   printf 'height,weight,foot\n6,130,8\n' | python -m bench predict heights.skops - --explain
datasets:
  - {loader: table, name: heights, path: ../datasets/heights.csv, label: sex}
models:
  - {model: gaussian_nb, params: {ddof: 1}}    # sample variances, as in textbooks
  - {model: knn, features: [scale], params: {n_neighbors: 3}}
split: {method: kfold, folds: 4, seeds: [0]}
