"""What is done with a result, beside the same done with scikit-learn, pandas and joblib."""

import io

import joblib
import pandas as pd
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

import qframe
import qframe.sklearn

_MOST_DRAWN = 30_000
_MOST_SCORED = 10_000


def uses(X, k, folder):
    """For each use, qframe's function and the peer's."""
    result, theirs = qframe.run(X, k), KMeans(k, random_state=0).fit(X)
    estimator = qframe.sklearn.KMeans(k, random_state=0).fit(X)
    model, pickled = folder / "model.qframe", folder / "model.joblib"
    starts = ["k-means++", "random"]

    def describe():
        gaps = theirs.transform(X).min(axis=1)
        groups = pd.DataFrame(X).assign(gap=gaps).groupby(theirs.labels_)
        return groups.mean(), groups.size(), groups.gap.idxmin(), X.mean(axis=0), X.std(axis=0)

    def sweep():
        for start in starts:
            labels = KMeans(k, init=start, n_init=1, random_state=0).fit(X).labels_
            silhouette_score(X, labels, sample_size=_MOST_SCORED, random_state=0)

    def drawn(draw):
        figure = Figure()
        draw(figure.subplots())
        figure.savefig(io.BytesIO(), format="png")

    def scatter(axes):
        plane = PCA(2).fit(theirs.cluster_centers_)
        points = plane.transform(X[:_MOST_DRAWN])
        axes.scatter(*points.T, c=theirs.labels_[:_MOST_DRAWN], s=4)
        for label, center in enumerate(plane.transform(theirs.cluster_centers_)):
            axes.text(*center, label)

    return {
        "predict": (lambda: result.predict(X), lambda: theirs.predict(X)),
        "transform": (lambda: result.transform(X), lambda: theirs.transform(X)),
        "KMeans.predict": (lambda: estimator.predict(X), lambda: theirs.predict(X)),
        "KMeans.transform": (lambda: estimator.transform(X), lambda: theirs.transform(X)),
        "summary": (lambda: result.summary(X), describe),
        "compare": (lambda: qframe.compare(X, k, init=starts), sweep),
        "plot": (lambda: drawn(lambda axes: result.plot(ax=axes)), lambda: drawn(scatter)),
        "save": (lambda: result.save(model), lambda: joblib.dump(theirs, pickled)),
        "load": (lambda: qframe.load(model), lambda: joblib.load(pickled)),
    }
