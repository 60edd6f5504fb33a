"""IOHprofiler and COCO logs against iohinspector in the same run: `python tests/benchmarks/logs.py [WORD ...]`.

Prints the rows of docs/performance.md, or those that hold one of the words. It needs ../shared/data and iohinspector.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import iohinspector
import numpy as np
from run import MO_SETS, peak_megabytes

import expkit as ek

DATA = MO_SETS.parent
COCO_HEADER = (
    "% f evaluations | g evaluations | best noise-free fitness - Fopt (0.0e+00) + sum g_i+ | measured fitness | "
    "best measured fitness or single-digit g-values | x1 | x2...\n"
)


def descent(rng, rows):
    """Rows that are all improvements, so that the table is as large as it can be."""
    return np.cumsum([1, *rng.integers(1, 20, rows - 1)]), np.sort(10 ** rng.uniform(-2, 6, rows))[::-1]


def write_ioh(folder, functions, runs, rows, *, every_evaluation=False):
    rng = np.random.default_rng(0)
    for function in range(1, functions + 1):
        path, listed = f"data_f{function}/IOHprofiler_f{function}_DIM2.dat", []
        (folder / path).parent.mkdir(parents=True)
        with (folder / path).open("w") as dat:
            for run in range(runs):
                times, values = (np.arange(1, rows + 1), rng.random(rows)) if every_evaluation else descent(rng, rows)
                dat.write("evaluations raw_y x0 x1\n")
                dat.writelines(f"{t} {y:.10f} 1.250000 -3.500000\n" for t, y in zip(times, values, strict=True))
                best = {"evals": int(times[values.argmin()]), "y": values.min(), "x": [1.25, -3.5]}
                listed.append({"instance": run + 1, "evals": int(times[-1]), "best": best})
        index = {"version": "0.3.17", "suite": "own", "function_id": function, "function_name": f"F{function}"}
        index |= {"maximization": False, "algorithm": {"name": "Search", "info": ""}}
        index |= {"attributes": ["evaluations", "raw_y"], "scenarios": [{"dimension": 2, "path": path, "runs": listed}]}
        (folder / f"IOHprofiler_f{function}.json").write_text(json.dumps(index, indent=1))


def write_coco(folder, functions, runs, rows):
    rng = np.random.default_rng(0)
    for function in range(1, functions + 1):
        path = Path(f"data_f{function}/bbobexp_f{function}_DIM2.dat")
        (folder / path).parent.mkdir(parents=True)
        texts, listed = {".dat": [], ".tdat": []}, []
        for run in range(runs):
            times, values = descent(rng, rows)
            lines = [
                f"{t} 0 {y:+.9e} {y:+.9e} {y:+.9e} +1.2500e+00 -3.5000e+00\n"
                for t, y in zip(times, values, strict=True)
            ]
            texts[".dat"] += [COCO_HEADER, *lines[:-1:4], lines[-1]]
            texts[".tdat"] += [COCO_HEADER, *lines]
            listed.append(f"{run + 1}:{times[-1]}|{values[-1]:.1e}")
        for ending, lines in texts.items():
            (folder / path).with_suffix(ending).write_text("".join(lines))
        pairs = f"suite = 'bbob', funcId = {function}, DIM = 2, Precision = 1.000e-08, algId = 'Search'"
        (folder / f"bbobexp_f{function}.info").write_text(f"{pairs}\n%\n{path.as_posix()}, {', '.join(listed)}")


def least_times(*actions, fewest=3, seconds=8):
    """Each action's least wall and processor time. They take turns, and a busy machine can only add to a time."""
    times, end = [[] for _ in actions], time.perf_counter() + seconds
    while len(times[0]) < fewest or time.perf_counter() < end:
        for action, own in zip(actions, times, strict=True):
            start = time.perf_counter(), time.process_time()
            action()
            own.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return np.min(times, axis=1)


def compare(what, folder, read=ek.read_traces):
    def peer():
        manager = iohinspector.DataManager()
        manager.add_folder(str(folder))
        return manager.load(monotonic=read is ek.read_traces, include_meta_data=True)

    table = read(folder)
    assert peer()["data_id"].n_unique() == len(table.drop_duplicates(["algorithm", "instance", "run"]))
    (wall, process), (peer_wall, peer_process) = least_times(lambda: read(folder), peer)
    peak, size = peak_megabytes(lambda: read(folder)), table.memory_usage(deep=True).sum() / 1e6
    on_disk = sum(path.stat().st_size for path in folder.rglob("*.*")) / 1e6
    times = f"{1000 * wall:,.1f} | {1000 * peer_wall:,.1f} | {wall / peer_wall:.2f} | {process / peer_process:.2f}"
    print(f"| {what} | {on_disk:.2g} | {times} | {peak:.2f} | {size:.2f} |", flush=True)


def generated(what, write, *sizes, **options):
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch), *sizes, **options)
        compare(what, Path(scratch))


# The generated logs have ten and a hundred times the rows of SO_Data and of DIRECT-2009.
CASES = {
    "IOHprofiler, `SO_Data`": (compare, DATA / "ioh-json/SO_Data"),
    "IOHprofiler, `MO_Data`": (compare, DATA / "ioh-json/MO_Data", ek.read_fronts),
    "COCO, `BFGS-scipy-2019`": (compare, DATA / "coco/BFGS-scipy-2019"),
    "COCO, `DIRECT-2009`": (compare, DATA / "coco/DIRECT-2009"),
    "IOHprofiler, 10 times the files": (generated, write_ioh, 40, 15, 11),
    "IOHprofiler, 100 times the files": (generated, write_ioh, 400, 15, 11),
    "IOHprofiler, files 10 times as long": (generated, write_ioh, 4, 15, 110),
    "IOHprofiler, files 100 times as long": (generated, write_ioh, 4, 15, 1100),
    "IOHprofiler, 100 times the runs in each file": (generated, write_ioh, 4, 1500, 11),
    "IOHprofiler, a million evaluations, all logged": (
        generated,
        lambda folder: write_ioh(folder, 2, 10, 50_000, every_evaluation=True),
    ),
    "COCO, 10 times the files": (generated, write_coco, 120, 5, 80),
    "COCO, 100 times the files": (generated, write_coco, 1200, 5, 80),
    "COCO, files 10 times as long": (generated, write_coco, 12, 5, 800),
    "COCO, files 100 times as long": (generated, write_coco, 12, 5, 8000),
}

if __name__ == "__main__":
    print("| logs | files, MB | expkit, ms | iohinspector, ms | wall ratio | processor ratio | peak, MB | table, MB |")
    print("|---" * 8 + "|")
    for name, (measure, *arguments) in CASES.items():
        if len(sys.argv) == 1 or any(word in name for word in sys.argv[1:]):
            measure(name, *arguments)
