"""The command line's held-out scores are those that new rows would give, and the report shows the same."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.commands import invoke, run, run_json
from support.traps import N, coins, score_traps, walk

import sapwood

each_algorithm = pytest.mark.parametrize("algorithm", ["cart", "cart --pruning none", "forest --trees 40"])


TRAPS = score_traps()


@each_algorithm
@pytest.mark.parametrize(("table", "flags", "note"), TRAPS.values(), ids=TRAPS)
def test_coin_flips_score_a_half(algorithm, table, flags, note):
    table.to_csv("a.csv", index=False)
    found = run_json(f"fit a.csv -t y -a {algorithm} {flags}")
    assert found["held_out"]["scores"]["accuracy"] == pytest.approx(0.5, abs=0.07)
    assert found["held_out"]["scores"]["auc"] == pytest.approx(0.5, abs=0.08)
    assert note in " ".join(found["notes"])
    assert found["leaves"] < 5 or algorithm != "cart"


@pytest.mark.parametrize("flags", ["--pruning chi2", "-a c45"])
def test_large_weights_are_no_evidence(flags):
    coins().assign(w=5000).to_csv("a.csv", index=False)
    coins().to_csv("b.csv", index=False)
    assert run_json(f"fit a.csv -t y --weight w {flags}")["leaves"] == run_json(f"fit b.csv -t y {flags}")["leaves"]


def test_real_predictors_stay_inputs():
    random = np.random.default_rng(0)
    ages, towns = np.sort(random.integers(18, 90, 400)), random.integers(0, 25, 400)
    table = pd.DataFrame({"age": ages, "store_id": towns, "town": [f"t{i}" for i in towns], "x": random.random(400)})
    for y in ages > 40, ages * 1.5, (towns % 2) ^ (random.random(400) < 0.1):
        table.assign(y=y).to_csv("a.csv", index=False)
        assert list(run_json("fit a.csv -t y")["importances"]) == list(table)


def test_a_table_of_counts_is_pointed_out():
    table = pd.DataFrame(
        {"a": list("ppppqqqq"), "b": list("uuvvuuvv"), "y": list("nynynyny"), "freq": range(1, 80, 11)}
    )
    table.to_csv("a.csv", index=False)
    assert "pass it as --counts" in run("fit a.csv -t y --weight freq")
    assert "pass it as --counts" in run("fit a.csv -t y")
    assert "--counts" not in run("fit a.csv -t y --counts freq")
    coins().assign(freq=7).to_csv("b.csv", index=False)
    assert "--counts" not in run("fit b.csv -t y --weight freq")
    assert re.search("line 2: column 'a' .* a count must be a whole number", run("fit b.csv -t y --counts a", 1))


@each_algorithm
def test_a_random_walk_cannot_be_predicted(algorithm):
    walk().sample(frac=1, random_state=0).to_csv("a.csv", index=False)
    plain, timed = (run_json(f"fit a.csv -t y -a {algorithm} {flags}") for flags in ("", "--time day"))
    assert plain["held_out"]["scores"]["r2"] > 0.8 > 0.1 > plain["latest"]["scores"]["r2"]
    assert (timed["held_out"], timed["latest"], timed["held_out"]["rows"]) == (plain["latest"], None, N // 5)
    assert "day" in timed["importances"]
    assert "day" not in run_json(f"fit a.csv -t y -a {algorithm} --time day --drop day")["importances"]


def test_the_latest_rows_are_of_groups_that_the_fit_never_saw():
    shops = np.arange(N) % 200
    table = walk().assign(a=shops + coins()["a"] / 99, y=coins()["y"].to_numpy()[shops], shop=shops)
    table.to_csv("a.csv", index=False)
    found = run_json("fit a.csv -t y --pruning none --time day --group shop")["held_out"]
    assert (found["rows"], found["scores"]["accuracy"]) == (N // 5, pytest.approx(0.5, abs=0.12))


@pytest.mark.parametrize(
    ("change", "words"),
    [({"day": "x"}, "needs dates or numbers"), ({"day": 3}, "same 'day'"), ({"day": [None, *range(N - 1)]}, "line 2")],
)
def test_times_that_cannot_be_used(change, words):
    walk().assign(**change).to_csv("a.csv", index=False)
    assert words in run("fit a.csv -t y --time day", 1)


def page_of(name):
    return Path(name).read_text("utf-8")


@pytest.mark.parametrize("algorithm", ["cart", "c45", "forest --trees 30", "extra-trees --trees 9"])
@pytest.mark.parametrize("flags", ["", "--group g", "--weight g", "--time day"])
def test_the_report_has_the_terminals_figures(algorithm, flags):
    table = walk().assign(g=np.arange(N) % 97 + 1, y=coins()["a"] + coins(1)["a"] > 0)
    table.to_csv("a.csv", index=False)
    text = run(f"fit a.csv -t y -a {algorithm} {flags} --report a.html")
    shown = re.findall(r"^(?:accuracy|auc|log_loss) +(\S+) +(\S+)", text, re.M)
    lines = [re.findall(r'"number">(.*?)<', line) for line in re.findall(r"</small></th>.*", page_of("a.html"))]
    assert [(line[0], line[-1]) for line in lines] == shown
    assert len(shown) == (3 if "--time" in flags else 6)
    assert "Confusion matrix, held-out" in page_of("a.html")


@pytest.mark.parametrize("algorithm", ["cart", "forest --trees 30"])
def test_the_training_file_is_recognised_in_any_order(algorithm):
    table = coins().assign(town=[f"t{i % 7}" for i in range(N)])
    table.to_csv("a.csv", index=False)
    run(f"fit a.csv -t y -a {algorithm} -o m")
    for rows in table.sort_values("a"), table[1:], table[:200]:
        rows.to_parquet("b.parquet", index=False)
        assert "learned from" in invoke("evaluate m b.parquet --report b.html").stderr
        assert f"Training: {len(rows):,} rows" in page_of("b.html")
        assert "Held-out" not in page_of("b.html")
    coins(1).assign(town=table["town"], y=table["y"]).to_csv("c.csv", index=False)
    assert "learned from" not in invoke("evaluate m c.csv --report c.html").stderr
    assert f"Held-out: {N:,} rows" in page_of("c.html")


def test_one_leaf_says_why_and_ranks_nothing():
    text = run(f"fit {Path(sapwood.__file__).parent}/datasets/tennis.csv -t play")
    assert re.search(r"has 1 leaf.*pass --pruning none.*auc +0\.500 +0\.500", text, re.S)


def test_a_pruned_copy_does_not_keep_the_whole_trees_score():
    coins().to_csv("a.csv", index=False)
    run("fit a.csv -t y --pruning none -o m")
    sapwood.load("m").prune("chi2").save("pruned")
    assert ["Held-out" in run(f"show {name}") for name in ("m", "pruned")] == [True, False]


def test_columns_that_no_node_tests_may_be_absent_and_misspelt_values_are_named():
    table = coins().assign(sex=["male", "female"] * (N // 2), y=["a", "b"] * (N // 2))
    table.to_csv("a.csv", index=False)
    run("fit a.csv -t y -o m")
    assert run("predict m -", stdin="sex\nfemale\n") == "prediction\nb\n"
    for command in "predict", "evaluate":
        errors = invoke(f"{command} m -", stdin="sex,y\nmail,a\nmail,a\nfemale,b\n").stderr
        assert re.search("'sex' has unseen .* 2 of the rows. One is 'mail', and the nearest .* is 'male'", errors)


def test_patients_who_visit_several_sites_do_not_chain_the_sites_together():
    patients, random = np.arange(N) // 6, np.random.default_rng(0)
    sites = np.where(random.random(N) < 0.05, random.integers(0, 10, N), patients % 10)
    coins().assign(patient_id=patients, site=sites, y=coins()["y"].to_numpy()[patients]).to_csv("a.csv", index=False)
    found = run_json("fit a.csv -t y --group site")
    assert (found["leaves"], found["held_out"]["rows"]) == (1, N)


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("year", 1800 + np.arange(200)),
        ("week", np.arange(200)),
        ("d", pd.date_range("2020-01-01", periods=200).strftime("%Y%m%d")),
        ("timestamp", 1_700_000_000 + 3600 * np.arange(200)),
    ],
)
def test_numbers_that_tell_the_time_stay_inputs_and_get_a_score_on_the_latest_rows(name, times):
    walk(200).drop(columns="day").assign(**{name: times}).to_csv("a.csv", index=False)
    found = run_json("fit a.csv -t y")
    assert found["held_out"]["scores"]["r2"] > 0.7 > 0.1 > found["latest"]["scores"]["r2"]


def test_a_date_of_birth_does_not_tell_the_time():
    walk().rename(columns={"day": "birth_date"}).to_csv("a.csv", index=False)
    assert run_json("fit a.csv -t y")["latest"] is None


@pytest.mark.parametrize(("n_products", "flags"), [(30, ""), (120, "--use product_id")])
def test_products_that_set_their_price_stay_inputs(n_products, flags):
    products = np.arange(N) % n_products
    coins().assign(product_id=products, y=coins()["a"].to_numpy()[products]).to_csv("a.csv", index=False)
    assert run_json(f"fit a.csv -t y --text product_id {flags}")["held_out"]["scores"]["r2"] > 0.95


def test_a_counter_can_be_used():
    coins().sort_values("y").assign(id=range(N)).to_csv("a.csv", index=False)
    assert run_json("fit a.csv -t y --use id")["importances"]["id"] == 1
