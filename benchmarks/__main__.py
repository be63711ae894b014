"""Times hub beside its peers and prints Markdown tables. Needs Linux, and apt-get to build the corpora."""

import argparse
from fnmatch import fnmatchcase
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks import corpora, report
from benchmarks.runner import SUITES, start_runner

EXAMPLES = """examples:
  python -m benchmarks --list
  python -m benchmarks targets
  python -m benchmarks targets/ingest/gpt2 --sides hub --repeats 3
  python -m benchmarks 'operations/*/30000' --sides hub,datasets
"""


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=EXAMPLES, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", default=["*"], help="suites or cases, whole or up to a /; * matches all")
    parser.add_argument("--sides", type=lambda names: names.split(","), help="run only these, such as hub,datasets")
    parser.add_argument("--repeats", type=int, default=1, help="report the median of this many runs (default: 1)")
    parser.add_argument("--folder", type=Path, default=user_cache_path("hub-benchmarks"), help="of the corpora")
    parser.add_argument("--timeout", type=float, default=1200, help="seconds for one run (default: 1200)")
    parser.add_argument("--verbose", action="store_true", help="show each run's own output and tracebacks")
    parser.add_argument("--list", action="store_true", help="print the cases and their sides, and run nothing")
    options = parser.parse_args()

    chosen: dict[str, dict[str, list[str]]] = {}
    for suite_name, suite in SUITES.items():
        for name, case in suite.cases.items():
            sides = [side for side in case.sides if side in (options.sides or case.sides)]
            if sides and any(fnmatchcase(f"{suite_name}/{name}/", f"{pattern}/*") for pattern in options.patterns):
                chosen.setdefault(suite_name, {})[name] = sides
    if not chosen:
        parser.error("no case matches; --list shows them all")
    if options.list:
        for suite_name, cases in chosen.items():
            for name, sides in cases.items():
                print(f"{suite_name}/{name}: {', '.join(sides)}")
        return

    folder = options.folder.resolve()
    corpora.build_missing(folder)
    with start_runner(folder, options.timeout, options.verbose) as runner:
        print(report.machine(options.repeats))
        for suite_name, cases in chosen.items():
            suite = SUITES[suite_name]
            print(report.heading(suite_name, suite), flush=True)
            for name, sides in cases.items():
                results = runner.measure(suite_name, name, sides, options.repeats)
                print(report.row(name, suite.cases[name], results), flush=True)


if __name__ == "__main__":
    main()
