from sapwood import DecisionTreeClassifier
from sapwood.datasets import load_tennis


def test_a_fitted_tree_shows_its_picture():
    shown = DecisionTreeClassifier().fit(*load_tennis(return_X_y=True))._repr_mimebundle_()
    assert "outlook is overcast" in shown["image/svg+xml"]
