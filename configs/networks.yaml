# Data drawn from known Bayesian networks, so the best possible accuracy is known too.
# The gap to it is what the independence assumption costs. Needs the `networks` extra.
datasets:
  - {loader: network, name: child, network: child, target: Disease, samples: 5000}
  - {loader: network, name: insurance, network: insurance, target: Accident, samples: 5000}
models: [categorical_nb, tan, knn]
learning_curve: [0.01, 0.03, 0.1, 0.3]
