"""Why a model won.

What is measured: `model_probes` questions each fitted model, and `dataset_probes` the data itself. They run only with
`explain`. Nothing in them is timed, and nothing feeds back into a score.

What is concluded, from the stored results: `diagnosis`, `disagreements` and `choices`.
"""
