"""DoubleML's average potential outcomes, with netlift's folds."""

import numpy as np
from doubleml import DoubleMLAPOS, DoubleMLData
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from netlift_estimator._stats.propensity import INVERSE_PENALTY
from netlift_estimator._stats.ridge import RIDGE_PENALTY
from netlift_estimator._stats.study import FOLDS, Floats, Study, standardised


def levels(
    study: Study, outcome: int, probability: Floats | None = None, *, boosted: bool = False
) -> tuple[Floats, Floats]:
    """Each arm's level and its standard error. Without `probability`, DoubleML estimates its own.

    The learners are netlift's linear ones, or scikit-learn's fastest boosting, stopped once it gains no more.
    """
    stopping = {"early_stopping": True, "random_state": 0}
    arms = list(range(study.arm_count))
    model = DoubleMLAPOS(
        DoubleMLData.from_arrays(
            standardised(study.covariates, study.importance), study.outcomes[:, outcome], study.arm
        ),
        ml_g=HistGradientBoostingRegressor(**stopping) if boosted else Ridge(alpha=RIDGE_PENALTY),
        ml_m=HistGradientBoostingClassifier(**stopping) if boosted else LogisticRegression(C=INVERSE_PENALTY),
        treatment_levels=arms,
        draw_sample_splitting=False,
    )
    model.set_sample_splitting(
        [(np.flatnonzero(study.fold != fold), np.flatnonzero(study.fold == fold)) for fold in range(FOLDS)]
    )
    given = None if probability is None else {arm: {"ml_m": probability[:, [arm]]} for arm in arms}
    model.fit(external_predictions=given)
    return model.coef, model.se
