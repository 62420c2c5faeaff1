"""Dask collections: against the in-memory run, and on a cluster of worker processes."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qframe
from qframe import kernels

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
pd = pytest.importorskip("pandas")

# Uneven and empty blocks, with more rows in all than the sample holds.
LENGTHS = (0, 61_000, 1, 0, 7, 25_000, 3_000, 30_992, 0)


def blobs(n_rows, k=6, n_columns=3, spread=12.0, seed=3):
    """Gaussian clusters of unequal sizes, sorted by cluster."""
    rng = np.random.default_rng(seed)
    truth = np.sort(rng.choice(k, n_rows, p=np.arange(1, k + 1) / sum(range(k + 1))))
    return spread * rng.normal(size=(k, n_columns))[truth] + rng.normal(size=(n_rows, n_columns))


def uneven(X):
    return da.from_array(X, (LENGTHS, -1))


def unknown(array):
    """The same blocks, of lengths that Dask does not know."""
    chunks = ((np.nan,) * array.numblocks[0], *array.chunks[1:])
    return array.map_blocks(np.copy, chunks=chunks)


def frame(X, npartitions=4):
    return dd.from_pandas(pd.DataFrame(X, columns=list("abc")), npartitions=npartitions)


def assert_promises(result, X, weights=None, *, by_size=True):
    labels = result.labels.compute()
    assert labels.dtype == np.int32
    np.testing.assert_array_equal(labels, result.predict(X))
    np.testing.assert_allclose(result.sizes, np.bincount(labels, weights))
    assert not by_size or (np.diff(result.sizes) <= 0).all()
    costs = result.transform(X).min(axis=1)
    if result.medoid_indices is None:
        costs = 2 * costs if result.metric == "cosine" else costs**2
    assert result.inertia == pytest.approx((costs * (1 if weights is None else weights)).sum())


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(scope="module")
def large():
    return blobs(sum(LENGTHS))


@pytest.fixture(scope="module")
def small():
    return blobs(600)


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # Even without a dashboard, the scheduler serves a few pages over HTTP.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster, _one_thread):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


class TestOnACluster:
    @pytest.mark.parametrize("init", [p.name for p in qframe.plugins() if p.finds_k])
    def test_it_finds_the_k_and_the_inertia_of_the_run_in_memory(self, client, large, init):
        result, expected = qframe.run(uneven(large), init=init), qframe.run(large, init=init)
        assert result.n_clusters == expected.n_clusters == 6
        assert result.inertia == pytest.approx(expected.inertia, rel=1e-3)
        assert result.labels.chunks == (LENGTHS,)
        assert_promises(result, large)

    def test_blocks_are_read_by_workers_and_only_once_a_pass(self, client, large):
        def note(block):
            distributed.get_worker().log_event("reads", os.getpid())
            return block

        X = da.from_array(large, (30_000, -1)).map_blocks(note, meta=large[:0])
        report = qframe.run(X, 6).details["dask"]
        readers = [pid for _, pid in client.get_events("reads")]
        assert (report["passes"], report["blocks"], len(readers)) == (3, 4, 12)
        assert os.getpid() not in readers

    def test_the_scheduler_and_the_threads_do_not_change_a_bit(self, client, large):
        X = uneven(large)
        expected = qframe.run(client.persist(X), 9)
        for scheduler, n_threads in [("sync", 1), ("threads", 3)]:
            with dask.config.set(scheduler=scheduler):
                result = qframe.run(X, 9, n_threads=n_threads)
            np.testing.assert_array_equal(result.centers, expected.centers)
            assert result.inertia == expected.inertia

    def test_persisted_frames_and_weights(self, client, small):
        X, weights = frame(small).persist(), da.full(len(small), 2.0, chunks=150).persist()
        assert_promises(qframe.run(X, 6, sample_weight=weights), small, np.full(len(small), 2))

    def test_a_worker_that_dies_in_mid_run_changes_nothing(self, client, large, tmp_path):
        fuse = tmp_path / "fuse"

        def die_once(block):
            try:
                fuse.unlink()
            except FileNotFoundError:
                return block
            os._exit(1)

        def light(stage, fraction):
            if stage == "kmeans" and not lit:
                lit.append(True)
                fuse.touch()

        X, lit = uneven(large).map_blocks(die_once, meta=large[:0]), []
        expected, workers = qframe.run(X, 9), set(client.nthreads())
        result = qframe.run(X, 9, progress=light)
        assert len(workers - set(client.nthreads())) == 1
        np.testing.assert_array_equal(result.centers, expected.centers)
        assert (result.inertia, result.n_iter) == (expected.inertia, expected.n_iter)
        np.testing.assert_array_equal(*dask.compute(result.labels, expected.labels))

    def test_the_first_nan_is_named_with_its_row(self, client, large):
        X = large.copy()
        X[[70_000, 100_000], [2, 0]] = np.nan
        for collection in (uneven(X), unknown(uneven(X)), frame(X)):
            with pytest.raises(ValueError, match="at row 70000, column 2"):
                qframe.run(collection, 6)

    def test_parquet_files_with_a_column_of_weights(self, client, small, tmp_path):
        weights = np.arange(len(small)) % 4
        table = pd.DataFrame(small, columns=list("abc")).assign(w=weights, note="text")
        dd.from_pandas(table, npartitions=5).to_parquet(tmp_path)
        stored = dd.read_parquet(tmp_path)
        result = qframe.run(stored[list("abc")], 6, sample_weight=stored["w"])
        assert result.columns == ("a", "b", "c")
        assert_promises(result, small, weights)
        np.testing.assert_array_equal(result.predict(stored).compute(), result.predict(small))


class TestLloyd:
    @settings(max_examples=40, deadline=None, derandomize=True, database=None)
    @given(
        seed=st.integers(0, 1000),
        cuts=st.lists(st.integers(0, 300), max_size=9),
        metric=st.sampled_from(["euclidean", "cosine"]),
        options=st.sampled_from([{}, {"tol": 0}, {"tol": 0.01}, {"max_iter": 2}]),
        weighted=st.booleans(),
        standardize=st.booleans(),
        n_empty=st.integers(0, 2),
    )
    def test_it_takes_the_steps_of_the_run_in_memory(
        self, seed, cuts, metric, options, weighted, standardize, n_empty
    ):
        rng, X = np.random.default_rng(seed), blobs(300, spread=2.0, seed=seed)
        weights = rng.integers(0, 3, len(X)) * (np.arange(len(X)) > 60) if weighted else None
        start = X[rng.choice(len(X), 5, replace=False)]
        start[1 : 1 + n_empty] = start[0]
        lengths = tuple(np.diff([0, *sorted(cuts), len(X)]).tolist())
        shared = {"init": start, "metric": metric, "refine_options": options}
        shared |= {"sample_weight": weights, "standardize": standardize}
        result = qframe.run(da.from_array(X, (lengths, 2)), **shared)
        expected = qframe.run(X, **shared)
        np.testing.assert_allclose(result.centers, expected.centers, atol=1e-9)
        np.testing.assert_allclose(result.initial_centers, expected.initial_centers, atol=1e-9)
        assert (result.n_iter, result.converged) == (expected.n_iter, expected.converged)
        assert_promises(result, X, weights, by_size=False)

    @pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e5), (np.float64, 1e9)])
    def test_a_large_offset_changes_no_label(self, small, dtype, offset):
        near, far = (
            qframe.run(da.from_array((small + shift).astype(dtype), (70, -1)), 6)
            for shift in (0, offset)
        )
        np.testing.assert_array_equal(near.labels.compute(), far.labels.compute())

    def test_one_centre_is_the_mean_of_all_rows(self, large):
        np.testing.assert_allclose(qframe.run(uneven(large), 1).centers[0], large.mean(axis=0))

    def test_by_default_it_does_not_creep_on_for_little_gain(self):
        X = da.from_array(np.random.default_rng(0).normal(size=(90_000, 4)), (30_000, -1))
        result, settled = (qframe.run(X, 8, refine_options={"tol": tol}) for tol in (None, 0))
        assert result.converged
        assert result.n_iter < settled.n_iter / 2
        assert result.inertia == pytest.approx(settled.inertia, rel=1e-3)

    @pytest.mark.parametrize("refine", ["kmeans", None])
    def test_tied_rows_keep_the_promises(self, refine):
        X = np.random.default_rng(0).integers(0, 5, (400, 2))
        for seed in range(8):
            options = {"init": "k-means++", "refine": refine, "random_state": seed}
            assert_promises(qframe.run(da.from_array(X, (90, -1)), 5, **options), X)


class TestStages:
    @pytest.mark.parametrize("init", [p.name for p in qframe.plugins() if p.kind == "initializer"])
    def test_every_initializer(self, large, init):
        result = qframe.run(uneven(large), 6, init=init, refine="breathing", effort="fast")
        assert result.inertia == pytest.approx(3 * len(large), rel=0.01)
        assert_promises(result, large)

    @pytest.mark.parametrize("weights", [True, False])
    def test_a_callable_sees_a_sample_of_real_rows(self, large, weights):
        @qframe.supports(weights=weights)
        def spy(problem):
            seen.append(problem)
            return kernels.take(problem, kernels.kmeans_plusplus(problem, problem.k))

        seen = []
        result = qframe.run(uneven(large), 6, init=spy, refine=None)
        (problem,) = seen
        assert problem.shape[0] < len(large) / 2
        assert (problem.sample_weight is not None) == weights
        np.testing.assert_array_equal(problem.X, large[result.details["dask"]["sample_rows"]])
        mean = np.average(problem.X, axis=0, weights=problem.sample_weight)
        np.testing.assert_allclose(mean, large.mean(axis=0), atol=0.5)
        np.testing.assert_array_equal(result.initial_centers, result.centers)
        assert_promises(result, large)

    def test_a_cluster_of_five_rows_survives_the_tree(self):
        X = blobs(400_000, n_columns=2)
        X[123_456:123_461] += 2000
        result = qframe.run(da.from_array(X, (22_000, -1)), 7, effort="fast")
        assert result.sizes[-1] == 5

    def test_breathing_leaves_a_poor_start_that_kmeans_cannot(self, large):
        X, start = uneven(large), large[-6:]
        stuck, freed = (qframe.run(X, init=start, refine=r) for r in ("kmeans", "breathing"))
        assert freed.inertia == pytest.approx(3 * len(large), rel=0.01)
        assert stuck.inertia > 2 * freed.inertia

    def test_a_chain_with_a_refiner_of_the_callers(self, large):
        def one_step(problem, centers):
            return kernels.means(problem, kernels.nearest(problem, centers), centers)

        result = qframe.run(uneven(large), 6, refine=["kmedoids", one_step, "kmeans"])
        assert (result.refine, result.medoid_indices) == (("kmedoids", "one_step", "kmeans"), None)
        assert result.inertia == pytest.approx(qframe.run(large, 6).inertia)

    @pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "haversine"])
    def test_medoids_are_real_rows_with_the_full_loss(self, large, metric):
        X, weights = large[:, :2], np.arange(len(large)) % 3
        shared = {"refine": "kmedoids", "metric": metric, "sample_weight": weights}
        result = qframe.run(uneven(X), 4, standardize=metric == "manhattan", **shared)
        rows = X[result.medoid_indices]
        if metric == "cosine":
            rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        np.testing.assert_allclose(result.centers, rows, rtol=1e-14)
        assert weights[result.medoid_indices].all()
        assert_promises(result, X, weights)

    def test_a_medoid_need_not_be_in_the_sample(self):
        X = np.random.default_rng(0).normal(size=(sum(LENGTHS), 24))
        X[60_000:] += 10
        X[[17, 99_999]] = [[0], [10]]
        result = qframe.run(uneven(X), 2, refine="kmedoids")
        assert sorted(result.medoid_indices) == [17, 99_999]
        assert not np.isin(result.medoid_indices, result.details["dask"]["sample_rows"]).all()

    def test_given_centres_stay_as_they_are_without_a_refiner(self, small):
        start = np.array([[1e3, 0, 0], small[0], small[-1]])
        result = qframe.run(da.from_array(small, 100), init=start, refine=None)
        np.testing.assert_array_equal(result.centers, start)
        assert result.sizes[0] == 0

    def test_an_initializers_empty_cluster_is_reseeded(self, small):
        start = np.array([[1e3, 0, 0], small[0], small[-1]])
        options = {"init": lambda problem: start, "refine": None}
        result = qframe.run(da.from_array(small, 100), 3, **options)
        np.testing.assert_array_equal(result.centers, qframe.run(small, 3, **options).centers)

    def test_too_few_distinct_rows_give_fewer_clusters(self):
        X = da.from_array(np.tile(np.eye(5), (40, 1)), (30, -1))
        with pytest.warns(qframe.ClusteringWarning, match="only 5 distinct rows"):
            result = qframe.run(X, 6)
        assert (result.n_clusters, result.inertia) == (5, 0)

    def test_a_row_that_the_sample_misses_still_counts_as_distinct(self):
        X, weights = np.arange(sum(LENGTHS))[:, None] % 3.0, np.ones(sum(LENGTHS))
        X[70_000], weights[70_000] = 1.001, 1e-9
        plain = qframe.supports(weights=False)(lambda problem: problem.X[: problem.k])
        for options in ({"sample_weight": weights}, {"init": plain}):
            assert qframe.run(uneven(X), 4, **options).n_clusters == 4

    def test_progress_rises_through_each_stage(self, large):
        calls = {}
        qframe.run(uneven(large), 9, progress=lambda s, f: calls.setdefault(s, []).append(f))
        assert list(calls) == ["sample", "auto", "kmeans"]
        assert calls["kmeans"] == sorted(calls["kmeans"])
        assert all((fractions[0], fractions[-1]) == (0, 1) for fractions in calls.values())

    def test_the_summary_stands_for_all_rows(self, large):
        result = qframe.run(uneven(large), 6)
        typical = [cluster.typical_row for cluster in result.summary()]
        np.testing.assert_allclose(large[typical], result.centers, atol=0.5)
        np.testing.assert_array_equal([cluster.size for cluster in result.summary()], result.sizes)


class TestInput:
    @pytest.mark.parametrize(
        "convert",
        [
            lambda X: da.from_array(X, (150, 1)),
            lambda X: da.from_array(np.asfortranarray(X), (150, -1)),
            lambda X: unknown(da.from_array(X, (150, 2))),
            frame,
            lambda X: frame(X).values,
        ],
    )
    @pytest.mark.parametrize("lazy", [np.asarray, lambda w: unknown(da.from_array(w, 77))])
    def test_layouts_of_rows_and_weights_agree(self, small, convert, lazy):
        weights = np.arange(len(small)) % 3 * (np.arange(len(small)) >= 150)
        expected = qframe.run(da.from_array(small, (150, -1)), 5, sample_weight=weights)
        result = qframe.run(convert(small), 5, sample_weight=lazy(weights))
        np.testing.assert_array_equal(result.centers, expected.centers)
        assert_promises(result, small, weights)

    def test_one_weight_counts_for_every_row(self, small):
        assert qframe.run(frame(small), 6, sample_weight=2.5).sizes.sum() == 2.5 * len(small)

    def test_a_constant_column_is_not_blown_up(self, small):
        X = np.column_stack([small, np.full(len(small), 0.1)])
        result = qframe.run(da.from_array(X, (70, -1)), 6, standardize=True)
        assert result.inertia == pytest.approx(qframe.run(X, 6, standardize=True).inertia)

    def test_frames_are_matched_by_name(self, small):
        X = frame(small)
        start = pd.DataFrame(small[::100, ::-1], columns=list("cba"))
        result = qframe.run(X, init=start)
        np.testing.assert_array_equal(result.initial_centers, small[::100])
        shuffled = X.assign(note="text")[["c", "note", "a", "b"]]
        np.testing.assert_array_equal(result.predict(shuffled).compute(), result.labels.compute())
        with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
            result.predict(X[["a", "c"]])

    def test_a_model_fitted_in_memory_places_blocks_lazily(self, large):
        result, X = qframe.run(large[::100], 6, standardize=True), uneven(large)
        labels, distances = result.predict(X), result.transform(X)
        assert (labels.chunks, distances.chunks) == ((LENGTHS,), (LENGTHS, (6,)))
        np.testing.assert_array_equal(labels.compute(), result.predict(large))
        np.testing.assert_array_equal(distances.compute(), result.transform(large))
        with pytest.raises(ValueError, match="X has 2 columns, but the model has 3"):
            result.predict(X[:, :2])

    def test_predict_names_a_bad_row(self, small):
        result, X = qframe.run(small, 6), da.from_array(small, (100, -1))
        X[250, 1] = np.inf
        with pytest.raises(ValueError, match="row 250, column 1"):
            result.predict(X).compute()
        with pytest.raises(ValueError, match="row 50 of block 2, column 1"):
            result.predict(unknown(X)).compute()

    @pytest.mark.parametrize(
        ("rows", "weight", "options", "message"),
        [
            (0, 1, {"metric": "cosine"}, "row 250 of X is all zeros"),
            (np.inf, 0, {"standardize": True}, "inf at row 250"),
            (1, -1, {}, "row 250 has -1"),
            (1, np.nan, {}, "row 250 has nan"),
            (1, 1e20, {}, "outside the supported range"),
            (1, 0, {}, "zero for every row"),
        ],
    )
    def test_bad_rows_and_weights_are_named(self, small, rows, weight, options, message):
        X, weights = da.from_array(small, (100, -1)), da.zeros(len(small), chunks=64)
        X[250], weights[250] = rows, weight
        with pytest.raises(ValueError, match=message):
            qframe.run(X, 1, sample_weight=weights, **options)

    @pytest.mark.parametrize(
        ("make", "error", "message"),
        [
            (lambda X: X[:, 0], ValueError, "reshape"),
            (lambda X: X[None], ValueError, "3-D"),
            (lambda X: X[:0], ValueError, "no rows"),
            (lambda X: X[X[:, 0] > 1e9], ValueError, "no rows"),
            (lambda X: unknown(X[:2]), ValueError, "only 2 rows"),
            (lambda X: X * 1j, ValueError, "complex"),
            (lambda X: dd.from_dask_array(X).assign(note="text"), TypeError, "not numeric"),
            (lambda X: dd.from_dask_array(X)[0], ValueError, "1-D"),
            (lambda X: dask.delayed(np.asarray)(X), TypeError, "Dask array or data frame"),
            (lambda X: X.map_blocks(_to_sparse), TypeError, "must be dense"),
        ],
    )
    def test_bad_collections_are_refused(self, small, make, error, message):
        with pytest.raises(error, match=message):
            qframe.run(make(da.from_array(small, (100, -1))), 3)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"metric": "precomputed", "refine": "kmedoids"}, "precomputed"),
            ({"refine": qframe.supports(constrained=True)(lambda p, c: c)}, "constrained"),
            ({"refine_options": {"max_iter": 0}}, "max_iter must be at least 1"),
            ({"sample_weight": da.ones(7)}, r"shape \(7,\), but X has 50 rows"),
            ({"max_clusters": 2}, "more than max_clusters"),
        ],
    )
    def test_what_cannot_work_is_refused_before_any_block_is_read(self, options, message):
        X = da.ones((50, 50)).map_blocks(lambda _: pytest.fail("read"), meta=np.ones((0, 0)))
        with pytest.raises(ValueError, match=message):
            qframe.run(X, 3, **options)


def _to_sparse(block):
    return pytest.importorskip("scipy.sparse").csr_matrix(block)
