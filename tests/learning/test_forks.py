import subprocess
import sys

SERVER = """
import os, signal
import lightgbm, numpy as np, pandas as pd, seuil, xgboost

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
y = X["a"] + rng.normal(size=2000) > 1.5
boosters = (
    lightgbm.LGBMClassifier(n_estimators=3, n_jobs=2, verbose=-1),
    xgboost.XGBClassifier(n_estimators=3, n_jobs=2),
)
models = [seuil.ThresholdClassifier(booster, cv=0.5).fit(X, y) for booster in boosters]
scores = [model.score_samples(X) for model in models]
if not os.fork():
    signal.alarm(60)
    for model, expected in zip(models, scores):
        same = np.array_equal(model.score_samples(X), expected)
        print(same and model.score_samples(X.iloc[0].to_dict())[0] == expected[0], flush=True)
    try:
        models[0].fit(X, y)
    except seuil.InputError as error:
        print("spawn" in str(error), flush=True)
    os._exit(0)
os.wait()
"""


def test_after_a_fork_boosters_predict_and_fit_says_to_use_spawn():
    ending = subprocess.run([sys.executable, "-c", SERVER], capture_output=True, text=True)
    assert ending.stdout.split() == ["True"] * 3, ending.stderr
