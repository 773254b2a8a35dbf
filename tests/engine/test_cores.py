from samples import frame_cut_at, mixed_table
from threadpoolctl import threadpool_info, threadpool_limits

from slopewise.engine.summaries.base import Sums


def blas_threads():
    return min(found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas")


def test_a_fold_borrows_the_cores_and_gives_them_back():
    frame = frame_cut_at("y ~ x", mixed_table(), [30, 60])
    with threadpool_limits(2):
        assert frame.fold(lambda rows: Sums([blas_threads()]), "").total == [1, 1, 1]
        assert blas_threads() == 2
