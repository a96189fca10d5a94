import re
import shutil
from itertools import combinations

import numpy as np
import pytest
from support.report_cases import AWKWARD, as_classes, as_typed, mixed, titanic_tree

import sapwood
from sapwood.analysis.report import packing
from sapwood.analysis.report.page import report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

# Fills in the form for each row, and reads the answer, its numbers and the lit boxes.
ASK = """rows => rows.map(row => {
  const form = document.getElementById("case");
  for (const { control, textContent } of form.querySelectorAll("label")) {
    const text = row[textContent], options = [...control.options ?? []];
    const option = options.find(each => each.text === text) ?? options.find(each => text && each.value === "-1");
    control.value = options.length ? option?.value ?? "" : text;
  }
  form.dispatchEvent(new Event("input"));
  const answer = document.getElementById("answer"), values = answer?.dataset.values;
  const lit = [...document.querySelectorAll(".box.lit")].map(box => Number(box.dataset.node));
  return [answer?.textContent, values && JSON.parse(values), lit];
})"""


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a model's report, and sees afterwards that it raised no error and asked for nothing."""
    page, path, requests, errors = browser.new_context(offline=True).new_page(), tmp_path / "report.html", set(), []
    page.on("request", lambda request: requests.add(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))

    def open_report(*data, width=1280, **options):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(report(*data, path, **options).as_uri())
        return page

    yield open_report
    page.context.close()
    assert (requests, errors) == ({path.resolve().as_uri()}, [])


def ask(page, X):
    return page.evaluate(ASK, [dict(zip(X, map(as_typed, row), strict=True)) for row in zip(*X.values(), strict=True)])


def boxes(page):
    return page.eval_on_selector_all(".box", "boxes => boxes.map(box => box.getBoundingClientRect().toJSON())")


@pytest.mark.parametrize(
    "model",
    [
        sapwood.DecisionTreeClassifier(category_penalty=True),
        sapwood.DecisionTreeClassifier(branching="multiway", category_penalty=True),
        sapwood.DecisionTreeRegressor(max_depth=7),
        sapwood.DecisionTreeRegressor(criterion="absolute_error", max_depth=4),
        sapwood.ExtraTreeClassifier(random_state=0),
        sapwood.HuntClassifier(),
        sapwood.ID3Classifier(),
        sapwood.C45Classifier(pruning=None),
        sapwood.RandomForestClassifier(6, min_samples_leaf=3, random_state=0),
        sapwood.RandomForestClassifier(6, min_samples_leaf=3, voting="hard", random_state=0),
        sapwood.ExtraTreesRegressor(5, random_state=0),
        sapwood.CHAIDClassifier(min_samples_split=30, min_samples_leaf=10, alpha_split=0.5),
        sapwood.DecisionTreeClassifier(min_samples_leaf=20, costs={("c", "a"): 4, ("b", "c"): 0.5}),
        sapwood.C45Classifier(decision_threshold=0.25, pos_label="b"),
        sapwood.RandomForestClassifier(4, decision_threshold=0.25, pos_label="c", random_state=0),
    ],
    ids=repr,
)
def test_the_form_answers_as_the_model_does(visit, model, monkeypatch):
    monkeypatch.setattr("sapwood.analysis.report.page._FEW_ROWS", 0)  # so that every shop can be chosen by its name
    (X, signal), new, has_classes = mixed(), mixed(120, seed=1)[0], hasattr(model, "predict_proba")
    model.fit(X, y := as_classes(signal) if has_classes else signal)
    new["colour"][:5] = ["never seen"] * 5
    known = set(X["shop"])
    new["shop"] = [shop if shop in known else None for shop in new["shop"]]
    words, values, lit = zip(*ask(visit(model, X, y), new), strict=True)
    if has_classes:
        assert list(words) == model.predict(new).tolist()
        np.testing.assert_allclose(values, model.predict_proba(new), atol=1e-14)
    else:
        np.testing.assert_allclose(np.ravel(values), model.predict(new), rtol=1e-14)
        np.testing.assert_allclose(list(map(float, words)), model.predict(new), rtol=1e-3)
    tree = getattr(model, "estimators_", [model])[0]
    for shown, path in zip(lit, tree.decision_path(new), strict=True):
        assert set(shown) >= set(path.indices) if tree.tree_.divides_rows else shown == sorted(path.indices)


def test_boxes_speak_of_the_class_of_interest_and_mark_tests_by_hand(visit):
    X, y = {"debt": ["high"] * 20 + ["low"] * 80}, ["bad"] * 8 + ["good"] * 12 + ["bad"] * 2 + ["good"] * 78
    page = visit(sapwood.DecisionTreeClassifier(costs={("bad", "good"): 5}).split(0, X, y, "debt"), X, y)
    texts = page.locator(".box").all_text_contents()
    assert ["split by hand" in text for text in texts] == [True, False, False]
    assert sum("bad: 8 (40%)" in text and "lift 4.00" in text for text in texts) == 1
    assert [answer for answer, *_ in ask(page, {"debt": ["high", "low"]})] == ["bad", "good"]


@pytest.mark.parametrize("width", [1280, 375])
def test_the_rules_are_checked_on_held_out_rows(visit, width):
    X, y = sapwood.datasets.load_credit(return_X_y=True)
    tree = sapwood.DecisionTreeClassifier(costs={("bad", "good"): 5}).split(0, X[:3000], y[:3000], "Records")
    page = visit(tree, X[3000:], y[3000:], width=width)
    assert page.locator(".rules tr").last.locator("td").all_text_contents()[-2:] == ["317", "52% (46% to 57%)"]
    assert "costs of 5 to 1" in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_weighted_sums(visit):
    X, new = (
        {name: column.tolist() for name, column in zip("abc", table, strict=True)}
        for table in np.random.default_rng(0).random((2, 3, 90))
    )
    new["b"][0] = None
    y = np.add(X["a"], X["b"]) - X["c"]
    for model in sapwood.DecisionTreeRegressor(oblique=True), sapwood.OptimalTreeRegressor(max_depth=2):
        found = ask(visit(model.fit(X, y), X, y), new)
        assert [np.ravel(values)[0] for _, values, _ in found] == model.predict(new).tolist()


def test_several_outputs_and_ordered_categories(visit):
    pd = pytest.importorskip("pandas")
    sizes = ["small", "medium", "large", "huge"]
    X = {"size": sizes * 5, "x": list(range(20))}
    frame = pd.DataFrame(X).astype({"size": pd.CategoricalDtype(sizes, ordered=True)})
    y = pd.DataFrame({"fits": ["yes", "yes", "no", "no"] * 5, "age": ["new"] * 7 + ["old"] * 13})
    page = visit(sapwood.DecisionTreeClassifier().fit(frame, y), frame, y)
    assert [words for words, *_ in ask(page, X)] == [f"[{a}, {b}]" for a, b in y.to_numpy()]
    assert page.locator(".output").all_inner_texts() == ["fits", "age"]


@pytest.mark.parametrize(
    "x", [[1e-9, 2e-9], [1.6e308, 1.7e308], [1.0, 1 + 2**-52], [-np.inf, 0.0], [0.0, np.inf], [0.0, None]]
)
def test_values_on_a_threshold(visit, x):
    model = sapwood.DecisionTreeClassifier().fit({"x": x}, ["low", "high"])
    threshold = float(model.tree_.threshold[0])
    new = {"x": [*x, threshold, float(np.nextafter(threshold, np.inf)), None]}
    assert [words for words, *_ in ask(visit(model, {"x": x}, ["low", "high"]), new)] == model.predict(new).tolist()


@pytest.mark.parametrize(
    "model",
    [
        sapwood.DecisionTreeRegressor(category_penalty=True),
        sapwood.C45Classifier(pruning=None),
        sapwood.RandomForestClassifier(5, random_state=0),
    ],
    ids=repr,
)
def test_a_cut_model_gives_its_own_answer_or_none(visit, monkeypatch, model):
    monkeypatch.setattr(packing, "_MOST_BYTES", 4_000 * getattr(model, "n_estimators", 2))
    X, signal = mixed()
    del X["shop"]
    model.fit(X, y := as_classes(signal) if hasattr(model, "predict_proba") else signal.round())
    page = visit(model, X, y)
    answers = [(words, own) for (words, *_), own in zip(ask(page, X), model.predict(X), strict=True) if words]
    assert 0 < len(answers) < len(y)
    assert all(type(own)(words) == own for words, own in answers)
    assert "leaves are left out" in page.inner_text("#hidden")


@pytest.mark.parametrize("offset", [0, -3.5, 1e9])
def test_a_cut_regression_forest_gives_an_estimate_and_true_bounds(visit, monkeypatch, offset):
    monkeypatch.setattr(packing, "_MOST_BYTES", 40_000)
    X, signal = mixed()
    del X["shop"]
    model = sapwood.RandomForestRegressor(10, random_state=0).fit(X, signal + offset)
    page, misses = visit(model, X, signal + offset), []
    for row, own in enumerate(model.predict(X)[:15]):
        ask(page, {name: column[row : row + 1] for name, column in X.items()})
        low, high = map(float, re.search(r"between (\S+) and (\S+)\.\n", page.inner_text("#result")).groups())
        assert low <= own <= high < low + np.ptp(signal)
        misses.append(abs(float(page.inner_text("#estimate")) - own))
    assert np.mean(misses) < signal.std() / 2


def test_many_classes_keep_their_own_colours(visit):
    X, y = {"x": list(range(26))}, list(range(26))
    page = visit(sapwood.DecisionTreeClassifier().fit(X, y), X, y)
    legend, rules = (
        page.eval_on_selector_all(f"{part} .swatch", "all => all.map(each => getComputedStyle(each).backgroundColor)")
        for part in ("#legend", "#rules")
    )
    assert (len(set(legend)), rules) == (26, legend)


def test_one_leaf_and_a_very_deep_tree(visit):
    assert visit(sapwood.DecisionTreeClassifier().fit([[0]], [1]), [[0]], [1]).inner_text("#answer") == "1"
    X, y = {"x": list(range(3_000))}, np.arange(3_000) % 2
    page = visit(sapwood.DecisionTreeClassifier().fit(X, y), X, y)
    assert [words for words, *_ in ask(page, {"x": [0, 1_501, 2_998]})] == ["0", "1", "0"]


def test_typing_lights_the_path(visit):
    page = visit(*titanic_tree())
    assert page.locator(".lit, #answer").count() == 0
    page.get_by_label("sex", exact=True).select_option("female")
    page.get_by_label("pclass", exact=True).press_sequentially("1")
    assert page.inner_text("#answer") == "survived"
    assert "sex is female" in page.locator(".box.lit b").all_inner_texts()
    page.get_by_label("age", exact=True).press_sequentially("1,5")
    assert "age must be a number" in page.inner_text("#result")
    assert page.locator(".lit, #answer").count() == 0
    page.get_by_role("button", name="Clear").click()
    assert "Fill in" in page.inner_text("#result")


def test_the_tree_folds_zooms_and_pans(visit):
    page = visit(*titanic_tree())
    assert len(before := boxes(page)) == 15
    page.click(".box")
    assert len(boxes(page)) == 1
    page.click(".box")
    for _ in range(3):
        page.get_by_label("Zoom in").click()
    assert boxes(page)[0]["width"] == pytest.approx(before[0]["width"] * 1.25**3, rel=0.01)
    page.hover("#window")
    frame, start = page.locator("#window").bounding_box(), boxes(page)[0]["x"]
    page.mouse.down()
    page.mouse.move(frame["x"] + frame["width"] / 2 - 60, frame["y"] + frame["height"] / 2)
    page.mouse.up()
    assert (len(boxes(page)), boxes(page)[0]["x"]) == (15, pytest.approx(start - 60, abs=2))


def test_the_tree_works_by_keyboard(visit):
    page = visit(*titanic_tree())
    page.focus("#fold")
    for key in "Tab", "ArrowRight", "ArrowDown", "Enter":
        page.keyboard.press(key)
    assert page.inner_text(":focus b") == "sex is male"
    assert page.get_attribute(":focus", "aria-expanded") == "false"
    width = boxes(page)[0]["width"]
    page.keyboard.press("-")
    assert boxes(page)[0]["width"] < width


def test_any_tree_of_a_forest_is_drawn_without_overlaps(visit):
    _, X, y = titanic_tree()
    forest = sapwood.RandomForestClassifier(4, max_leaf_nodes=40, random_state=0).fit(X, y)
    page = visit(forest, X, y)
    page.select_option("#which", label="3")
    for _ in range(3):
        page.click("#unfold")
    rows = [f"{count:,}" for count in forest[2].tree_.n_node_samples]
    assert [text.split()[0] for text in page.locator(".rows").all_inner_texts()] == rows
    for a, b in combinations(boxes(page), 2):
        assert a["right"] < b["left"] or b["right"] < a["left"] or a["bottom"] < b["top"] or b["bottom"] < a["top"]


def test_awkward_text_stays_text_even_on_a_phone(visit):
    words = [*AWKWARD, "long" * 40]
    X, y = {"</script><b>" + "name" * 30: words * 3}, words * 3
    page = visit(sapwood.ID3Classifier().fit(X, y), X, y, title="</title><i>", width=360)
    shown = [word.replace("\n", r"\n") for word in words]
    assert page.title() == "</title><i>"
    assert "<" not in page.text_content("#model")
    assert sorted(page.locator(".then").all_inner_texts()) == sorted(shown)
    for code, word in enumerate(sorted(words)):
        page.select_option("#fields select", value=str(code))
        assert page.inner_text("#answer") == word.replace("\n", r"\n")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_print_shows_the_whole_tree_and_no_buttons(visit):
    page = visit(*titanic_tree(), width=690)
    page.emulate_media(media="print")
    assert page.locator("button:visible").count() == 0
    assert all(0 <= box["left"] < box["right"] <= 690 for box in boxes(page))
    assert page.pdf().startswith(b"%PDF")


@pytest.mark.parametrize("seed", range(4))
def test_a_box_shows_the_real_share_of_its_answer_under_class_weights(visit, seed):
    random = np.random.default_rng(seed)
    X = random.random((1000, 1))
    y = np.where(random.random(1000) < X[:, 0] / 5, "bad", "good")
    tree = sapwood.DecisionTreeClassifier(max_depth=2, class_weight="balanced").fit(X, y)
    visited = tree.decision_path(X).toarray().astype(bool)
    shown = visit(tree, X, y).eval_on_selector_all(".box", "boxes => boxes.map(box => [box.dataset.node, box.title])")
    assert len(shown) == 7
    for node, title in shown:
        answer, percent = re.search(r": (\w+) \(([\d.]+)%\)", title).groups()
        assert float(percent) == pytest.approx(100 * np.mean(y[visited[:, int(node)]] == answer), abs=1)
