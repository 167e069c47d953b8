import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage

import rgcv_framework as rgcv

Y = np.sin(np.arange(60) / 8) + 0.2 * np.random.default_rng(0).normal(size=60)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": [1.0, 2.0]}, "at least 4"),
        ({"y": np.append(Y, np.inf)}, "infinite"),
        ({"y": np.full(9, np.nan)}, "missing"),
        ({"y": Y * 1j}, "complex"),
        ({"y": ["a"] * 9}, "real numbers"),
        ({"y": [[1, 2], [3]]}, "real numbers"),
        ({"y": Y * 1e200}, "units"),
        ({"y": np.broadcast_to(0.0, (2**15, 2**15))}, "limit"),
        ({"x": np.arange(59)}, "shape"),
        ({"x": Y}, "evenly spaced"),
        ({"bounds": (5, 1)}, "low below high"),
        ({"bounds": (0, 1)}, "positive"),
        ({"bounds": [(1, 2)] * 3}, "3 pairs"),
        ({"family": "kernal"}, "did you mean 'kernel'"),
        ({"family": 3}, "registered name"),
        ({"family": ndimage.gaussian_filter}, "bounds"),
        ({"family": lambda v, h: v * np.nan, "bounds": (1, 2)}, "NaN"),
        ({"family": lambda v, h: v[1:], "bounds": (1, 2)}, r"shape \(59,\)"),
        ({"family": lambda v, h: None, "bounds": (1, 2)}, "not an array of real numbers"),
        ({"family": ndimage.gaussian_filter, "bounds": (1, 2), "criterion": "cv"}, "diagonal"),
        ({"family": ndimage.gaussian_filter, "bounds": (1, 2), "criterion": "reml"}, "determinant"),
        ({"criterion": "bic"}, "unknown criterion"),
        ({"noise": "pink"}, "unknown noise model"),
        ({"sigma": -1}, "sigma"),
        ({"sigma": 1, "noise": "correlated"}, "not both"),
        ({"focus": np.ones(3)}, "focus has shape"),
        ({"focus": np.zeros(60)}, "focus"),
        ({"weights": -np.ones(60)}, "negative"),
        ({"replicates": -1}, "replicates"),
        ({"workers": 0}, "workers"),
        ({"rng": "x"}, "rng"),
        ({"channel_axis": 3}, "channel_axis"),
        ({"kernel": "biweight"}, "unknown option 'kernel'"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(rgcv.InputError, match=cause):
        rgcv.select(**({"y": Y, "family": "kernel"} | arguments))


def test_a_function_may_work_in_place_and_reuse_its_buffer():
    buffer = np.empty(60)

    def careless(v, h):
        ndimage.gaussian_filter(v, h, output=buffer)
        v[:] = 0
        return buffer

    chosen = rgcv.select(Y, careless, bounds=(0.5, 20))
    assert chosen.h == rgcv.select(Y, ndimage.gaussian_filter, bounds=(0.5, 20)).h
    np.testing.assert_array_equal(chosen.fit, ndimage.gaussian_filter(Y, chosen.h))


def test_a_function_runs_in_other_threads_only_on_request():
    threads = set()

    def watched(v, h):
        threads.add(threading.get_ident())
        time.sleep(1e-5)
        return ndimage.gaussian_filter(v, h)

    alone = rgcv.select(Y, watched, bounds=(0.5, 20), replicates=60)
    assert threads == {threading.get_ident()}
    with ThreadPoolExecutor(3) as pool:
        for workers in (2, pool):
            threads.clear()
            assert (
                rgcv.select(Y, watched, bounds=(0.5, 20), replicates=60, workers=workers).to_dict()
                == alone.to_dict()
            )
            assert len(threads) > 1


def test_progress_goes_to_standard_error(capsys):
    rgcv.select(Y, ndimage.gaussian_filter, bounds=(0.5, 20), replicates=60, progress=True)
    printed = capsys.readouterr()
    assert (printed.out, "probing" in printed.err) == ("", True)


@pytest.mark.parametrize("columns", [1, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_order_of_rows_is_lexical(columns, weighted):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 9, (300, columns)) * 1e-3, rng.integers(0, 4, 300) * 1.0
    x[:3, 0] = 1e17, 1e-20, 0.0025
    weights = rng.uniform(1, 2, 300) if weighted else None
    table = np.column_stack([x, y, np.ones(300) if weights is None else weights])
    order = rgcv.Layout(shape=y.shape, x=x.squeeze(), weights=weights).order(y)
    assert table[order].tolist() == sorted(table.tolist())
