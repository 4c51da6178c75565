"""The transformers, against scikit-learn's own."""

import numpy as np
import pytest
from metric_search.sklearn import KNeighborsTransformer, RadiusNeighborsTransformer
from sklearn import neighbors
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

POINTS = np.random.default_rng(1).random((200, 2))
WORDS = [stem + end for stem in ("walk", "telephon") for end in ("", "s", "ed", "er", "ing", "e")]


@pytest.mark.parametrize("transformer", [KNeighborsTransformer(), RadiusNeighborsTransformer()])
def test_estimator_checks(transformer):
    check_estimator(transformer)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "haversine", "cosine", "hamming"])
def test_the_graphs_are_scikit_learns(mode, metric):
    points = np.random.default_rng(1).random((200, 10)) < 0.5 if metric == "hamming" else POINTS
    cases = [(RadiusNeighborsTransformer, {"radius": 0.3})]
    cases += [(KNeighborsTransformer, {"n_neighbors": 4})] * (metric != "hamming")
    for ours, size in cases:
        kinds = (ours, getattr(neighbors, ours.__name__))
        a, b = (it(mode=mode, metric=metric, **size).fit_transform(points) for it in kinds)
        assert a.nnz == b.nnz
        np.testing.assert_allclose(a.toarray(), b.toarray(), atol=1e-7)


def test_strings_feed_clustering_embedding_and_classifying():
    labels = [0] * 6 + [1] * 6
    dbscan = DBSCAN(eps=3, min_samples=2, metric="precomputed")
    assert (
        make_pipeline(RadiusNeighborsTransformer(radius=3), dbscan).fit_predict(WORDS).tolist()
        == labels
    )
    tsne = TSNE(metric="precomputed", init="random", perplexity=2, random_state=0)
    assert make_pipeline(KNeighborsTransformer(n_neighbors=8), tsne).fit_transform(WORDS).shape == (
        12,
        2,
    )
    classifier = neighbors.KNeighborsClassifier(3, metric="precomputed")
    pipeline = make_pipeline(KNeighborsTransformer(n_neighbors=3), classifier).fit(WORDS, labels)
    assert pipeline.predict(["talks", "telefone"]).tolist() == [0, 1]
