"""`xianshou bench`: visits a second on fixed positions, where the time goes, and a signature of the search."""

from lab.bench.go import bench_go
from lab.bench.xiangqi import bench_xiangqi

__all__ = ["bench_go", "bench_xiangqi"]
