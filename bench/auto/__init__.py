"""`auto_nb` and `auto_knn`: each family's candidates, their trial on inner folds, and the blend of the best."""
