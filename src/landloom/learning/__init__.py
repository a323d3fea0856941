"""What every learner shares: folds, out-of-fold prediction, calibration, class priors, trees and saving."""
