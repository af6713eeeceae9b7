# Does a learned weight for each word improve on multinomial Naive Bayes?
datasets: [sms]
models: [multinomial_nb, boosted_nb]
