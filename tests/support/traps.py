"""Tables whose targets cannot be predicted, and which a careless score takes to be predictable."""

import numpy as np
import pandas as pd

N = 1200


def coins(seed=0, n=N):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(n, 3)), columns=list("abc")).assign(y=random.choice(["no", "yes"], n))


def score_traps(n=N):
    """Each with the flags that it needs, and words of the note that it should get."""
    table, random, patients = coins(0, n), np.random.default_rng(1), np.arange(n) // 4
    by_class, visits = table.sort_values("y"), table.assign(y=table["y"].to_numpy()[patients])
    shuffled = random.permutation(n // 4)[patients]
    return {
        "whole weights": (table.assign(w=random.integers(1, 60, n)), "--weight w", ""),
        "every row twice": (pd.concat([table, table]), "", ""),
        "a counter": (by_class.assign(no=range(10001, 10001 + n)), "", "Left out 'no'"),
        "a counter downwards, by tens": (by_class.assign(no=range(10 * n, 0, -10)), "", "Left out 'no'"),
        "a counter with gaps": (by_class.assign(no=range(77, 77 + n))[random.random(n) < 0.7], "", "Left out 'no'"),
        "a shuffled counter": (by_class.assign(no=np.arange(n) + 5e3).sample(frac=1, random_state=0), "", "'no'"),
        "a counter, and every row twice": (pd.concat([by_class.assign(no=range(50, 50 + n))] * 2), "", "'no'"),
        "a counter by small steps": (by_class.assign(no=random.integers(1, 5, n).cumsum()), "", "Left out 'no'"),
        "a counter for each class": (
            by_class.assign(no=np.arange(n) + 10**5 * (by_class["y"] == "no")).sample(frac=1, random_state=0),
            "",
            "'no'",
        ),
        "patients of whom a few change": (
            visits.assign(patient_id=patients, y=visits["y"].mask(random.random(n) < 0.1, "no")),
            "",
            "'patient_id'",
        ),
        "dropped patients": (
            visits.assign(a=shuffled + table["a"] / 99, patient=patients),
            "--drop patient",
            "'patient'",
        ),
        "patients": (visits.assign(patient_id=patients + 100), "", "same 'patient_id' share their target"),
        "patients sorted by class": (visits.sort_values("y", kind="stable").assign(Patient=patients), "", "'Patient'"),
        "numbers with no telling name": (visits.assign(mrn=shuffled * 7), "", "same 'mrn' share"),
        "text": (visits.assign(who=[f"p{i}" for i in shuffled]).sample(frac=1, random_state=0), "", "same 'who'"),
        "groups": (visits.assign(a=shuffled + table["a"] / 99, g=patients), "--group g", ""),
    }


def walk(n=N):
    days = pd.date_range("2020-01-01", periods=n)
    return coins(0, n).assign(day=days, y=np.random.default_rng(3).normal(size=n).cumsum())
