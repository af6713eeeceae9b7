# Spam in text messages, on word counts. To turn the winner into a filter:
#   python -m bench train configs/sms.yaml --dataset sms --model multinomial_nb --out spam.skops
datasets: [sms]
models: [gaussian_nb, multinomial_nb, knn, majority]
