# Handwritten digits of 8x8 pixels, with learning curves. Needs no download.
datasets: [digits]
models: [gaussian_nb, multinomial_nb, knn, majority]
learning_curve: [0.02, 0.05, 0.1, 0.25, 0.5]
