"""The command line of `bench/run`."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from suite import catalog, compile_time, cycles, engine, graphs, sram, store, streams
from suite.session import Results, Session

# The slowest is last.
BENCHMARKS = {
    benchmark.__name__.replace("_", "-"): benchmark
    for benchmark in (
        compile_time.one_op,
        engine.mlir,
        engine.idle_rules,
        engine.scaling,
        compile_time.weights,
        compile_time.evaluator,
        compile_time.quantizer,
        streams.streams,
        compile_time.ethos,
        cycles.cycles,
        cycles.forms,
        cycles.cycles_own,
        cycles.max_loss,
        cycles.onnx,
        sram.sram,
        compile_time.lowering,
    )
}
SUBJECTS = dict.fromkeys((*catalog.TRAINED, *catalog.NETWORKS, *graphs.CHAINS, *graphs.SHAPES))


def subjects(text: str) -> list[str]:
    names = text.split(",")
    if not set(names) <= set(SUBJECTS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(SUBJECTS)}")
    return names


def positive(text: str) -> int:
    number = int(text.replace("k", "000").replace("M", "000000"))
    if number < 1:
        raise ValueError
    return number


def sizes(text: str) -> list[int]:
    return sorted(map(positive, text.split(",")))


def parse_arguments(work: Path) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench/run",
        description="Measures rewrite beside its peers, and prints Markdown tables.",
        epilog="benchmarks:\n" + "\n".join(f"  {name:12}{benchmark.__doc__}" for name, benchmark in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="the benchmarks to run; the default is all")
    add("--compiler", type=Path, default=Path(__file__).parents[2] / "build/rewrite", help="in place of build/rewrite")
    add("--only", type=subjects, default=[], metavar="A,B", help="measure only these networks and graphs")
    add("--skip", type=subjects, default=[], metavar="A,B", help="leave out these networks and graphs")
    add("--sizes", type=sizes, default="10k,100k,1M", help="the graphs' ops (%(default)s); rules use the largest")
    add("--repeats", type=positive, default=3, help="the runs to take a median of (%(default)s)")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="for both sides (%(default)s)")
    add("--timeout", type=positive, default=900, help="the seconds that a peer may take for one model (%(default)s)")
    add("--json", type=Path, default=work / "results.json", help="where to save the figures (%(default)s)")
    arguments = parser.parse_intermixed_args()
    if not set(arguments.names) <= set(BENCHMARKS):
        parser.error(f"the benchmarks are {', '.join(BENCHMARKS)}")
    if not arguments.compiler.is_file():
        parser.error(f"{arguments.compiler} is missing; build it with scripts/setup")
    return arguments


def describe_machine(compiler: Path, threads: int) -> dict[str, str]:
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = subprocess.run([compiler, "--version"], capture_output=True, text=True, check=True).stdout
    return {
        "processor": next(iter(processors), platform.machine()),
        "threads": str(threads),
        "load at the start": f"{os.getloadavg()[0]:.1f}",
        "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GiB",
        "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "rewrite": version.split()[-1],
        **store.versions(),
    }


def main() -> int:
    work = Path(os.environ["BENCH_WORK"]).resolve()
    arguments = parse_arguments(work)
    work.mkdir(parents=True, exist_ok=True)
    os.environ["REWRITE_THREADS"] = str(arguments.threads)
    compiler = arguments.compiler.resolve()
    results = Results(arguments.json, describe_machine(compiler, arguments.threads))
    print("Measured with " + "; ".join(f"{name}: {value}" for name, value in results.machine.items()) + ".")
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        session = Session(
            compiler=compiler,
            store=store.Store(work, arguments.timeout),
            graphs=graphs.Graphs(work / "graphs"),
            results=results,
            scratch=Path(scratch),
            only=arguments.only,
            skip=arguments.skip,
            sizes=arguments.sizes,
            repeats=arguments.repeats,
            threads=arguments.threads,
        )
        for name in arguments.names or BENCHMARKS:
            BENCHMARKS[name](session)
    return int(results.failed)


sys.exit(main())
