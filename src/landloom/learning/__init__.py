"""What every learner shares.

estimator    the contract: `fit` and `predict_proba`, as in scikit-learn
folds        the fold-maker and the out-of-fold loop
softmax      the penalised softmax regression
calibration  temperature scaling
priors       moving probabilities from one mix of classes to another
boosting, forest, trees    tree ensembles, fitted by libraries and evaluated here
mrf          Markov random fields over labels
saving       the model file
"""
