"""This section scores the command line's default tree on real tables with unequal classes.

It stands beside `se_rule=0` and `pruning="chi2"`. AUC is held out, over four folds of at most 10,000 rows. The rule was
chosen on 16 tables, and 12 were kept aside.
"""

import numpy as np
from sklearn.model_selection import StratifiedKFold

import sapwood
from benchmarks.report import table, target
from benchmarks.workload import RTable

MOST_ROWS = 10_000
TUNED = {
    "loans": RTable("modeldata", "lending_club", "Class"),
    "churn": RTable("modeldata", "mlc_churn", "churn"),
    "credit": RTable("modeldata", "credit_data", "Status"),
    "attrition": RTable("modeldata", "attrition", "Attrition"),
    "remote": RTable("modeldata", "stackoverflow", "Remote"),
    "phones": RTable("modeldata", "wa_churn", "churn"),
    "caravan": RTable("ISLR", "Caravan", "Purchase"),
    "default": RTable("ISLR", "Default", "default"),
    "resumes": RTable("AER", "ResumeNames", "call"),
    "mortgages": RTable("AER", "HMDA", "deny"),
    "force": RTable("openintro", "mn_police_use_of_force", "subject_injury"),
    "spam": RTable("openintro", "email", "spam"),
    "arrests": RTable("carData", "Arrests", "released"),
    "tips": RTable("modeldata", "taxi", "tip"),
    "insurance": RTable("AER", "HealthInsurance", "insurance"),
    "alzheimer": RTable("modeldata", "ad_data", "Class"),
}
UNSEEN = {
    "stops": RTable("carData", "MplsStops", "personSearch", "vehicleSearch"),
    "crashes": RTable("DAAG", "nassCDS", "dead", "injSeverity caseid"),
    "smokers": RTable("AER", "SmokeBan", "smoker"),
    "deaths": RTable("survival", "flchain", "death", "futime chapter"),
    "relapses": RTable("survival", "nwtco", "rel", "edrel seqno"),
    "births": RTable("openintro", "ncbirths", "lowbirthweight", "weight"),
    "covered": RTable("ISLR", "Wage", "health_ins"),
    "patients": RTable("mosaicData", "HELPrct", "sex", "female id"),
    "benefits": RTable("Ecdat", "Benefits", "ui"),
    "self-employed": RTable("AER", "CreditCard", "selfemp"),
    "part-time": RTable("AER", "CPS1988", "parttime"),
    "jobs": RTable("modeldata", "hpc_data", "class"),
}
WORKLOADS = TUNED | UNSEEN
METHODS = {"default": {"pruning": "cv"}, "se_rule=0": {"pruning": "cv", "se_rule": 0}, "chi2": {"pruning": "chi2"}}


def measure(source, threads):
    X, y = source()
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    X, y, figures = X.iloc[rows], np.asarray(y)[rows], {}
    for name, settings in METHODS.items():
        model, found = (
            sapwood.DecisionTreeClassifier(pruning_loss="brier", random_state=0, n_jobs=threads, **settings),
            [],
        )
        for train, test in StratifiedKFold(4, shuffle=True, random_state=0).split(y, y):
            model.fit(X.iloc[train], y[train])
            found.append((sapwood.evaluate(model, X.iloc[test], y[test]).scores["auc"], model.get_n_leaves()))
        figures[f"AUC, {name}"], figures[f"Leaves, {name}"] = np.mean(found, axis=0)
    return figures


def run(options):
    for title, tables in ("Tables that chose the rule", TUNED), ("Tables kept aside", UNSEEN):
        if not (rows := {name: measure(source, options.threads) for name, source in options.select(tables).items()}):
            continue
        means = {heading: np.mean([row[heading] for row in rows.values()]) for heading in next(iter(rows.values()))}
        yield table(title, rows | {"mean": means})
        better = max(list(METHODS)[1:], key=lambda name: means[f"AUC, {name}"])
        yield target(
            f"mean AUC below that of {better}", {"gap": means[f"AUC, {better}"] - means["AUC, default"]}, at_most=0.01
        )
        yield target(
            f"leaves over those of {better}",
            {"ratio": means["Leaves, default"] / means[f"Leaves, {better}"]},
            at_most=2,
        )
