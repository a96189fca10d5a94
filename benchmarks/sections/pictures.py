"""This section times `export_svg` of a whole tree of 1,000 leaves.

scikit-learn's `plot_tree` only places its boxes, so its time is given both for that call and with Matplotlib's writing
of the SVG. The speed-up is over the call alone.
"""

from functools import partial
from io import StringIO

from sklearn import tree as peer
from sklearn.datasets import make_classification

from benchmarks.report import column, ratio, table, target
from benchmarks.timing import best_time
from sapwood import DecisionTreeClassifier
from sapwood.explain.draw.svg import export_svg

WORKLOADS = {"1000-leaves": 1000}


def peer_seconds(model, repeats):
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    def plot():
        figure = FigureCanvasAgg(Figure()).figure
        peer.plot_tree(model, filled=True, ax=figure.subplots())
        return figure

    plotting, figure = best_time(plot, repeats)
    return plotting, plotting + best_time(partial(figure.savefig, StringIO(), format="svg"), repeats)[0]


def run(options):
    rows = {}
    for name, leaves in options.select(WORKLOADS).items():
        X, y = make_classification(20 * leaves, n_informative=10, n_classes=3, flip_y=0.1, random_state=0)
        own = plotting = saving = None
        if "sapwood" in options.libraries:
            model = DecisionTreeClassifier(max_leaf_nodes=leaves).fit(X, y)
            own = best_time(partial(export_svg, model, max_depth=None), options.repeats)[0]
        if "sklearn" in options.libraries:
            model = peer.DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(X, y)
            plotting, saving = peer_seconds(model, options.repeats)
        rows[name] = {"sapwood": own, "sklearn": plotting, "sklearn, saved": saving, "Speed-up": ratio(plotting, own)}
    yield table("Seconds to draw", rows)
    yield target("speed-up over plot_tree", column(rows, "Speed-up"), at_least=10)
