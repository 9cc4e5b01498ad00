"""Every workload, and what it must reach."""

from dataclasses import dataclass, replace

from tests import nist
from tests.benchmarks.commands import (
    ROOT,
    THREADS,
    Command,
    Data,
    base_lm,
    feols,
    floor,
    fread_lm,
    lmfit,
    polars,
    r,
    statsmodels,
)
from tests.benchmarks.targets import Agrees, Certified, Faster, FlatMemory, Memory, Target, Within


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    command: Command
    targets: list[Target]
    as_json: Command | None = None  # gives the answer, when `command` prints a table


M = 1_000_000
TEN = "y ~ " + " + ".join(f"x{i}" for i in range(1, 11))
THREE = "y ~ x1 + x2 + x3"
CARS = ROOT / "fixtures" / "mtcars.csv", "mpg ~ wt + hp"
FILIP = nist.load("Filip")

NUMBERS = Data("numbers10", 5 * M)
GROUPED = Data("grouped", 5 * M)  # the same, after a text column `g` of 1,000 groups
TRAINING = Data("numbers10", 10_000)  # small, so that R does not spend its time loading the model's rows
GZIP = replace(NUMBERS, style="plain.csv.gz")
PARQUET = Data("numbers10", 20 * M, "groups.parquet")
MANY_GROUPS = Data("panel", 4 * M)
WIDE = Data("numbers200", 200_000)
WIDEST = Data("numbers2000", 20_000)
FACTORS = Data("factors", 2 * M)


def fit(data, formula=TEN, *options, **details) -> Command:
    return lmfit(data, formula, *options, "--json", **details)


def with_model(command, data, *options, **details) -> Command:
    saving = fit(TRAINING, TEN, "--save", "model.json")
    return lmfit(command, "model.json", data, *options, after=saving, **details)


def r_with_model(label, script, *arguments, **details) -> Command:
    saving = r("lm + saveRDS", "save.R", TRAINING, TEN, "model.rds")
    return r(label, script, "model.rds", NUMBERS, *arguments, after=saving, **details)


def beats(peer: Command, times: float, tolerance: float = Agrees.tolerance) -> list[Target]:
    return [Faster(peer, times), Agrees(peer, tolerance)]


def near_parsing(data: Data) -> Target:
    """No fit can be quicker than Arrow's parser, which bounds the ratio to a peer."""
    return Within(floor("parsing alone", "parse_only.py", data, THREADS), 1.2, aim=True)


def near_bare_fit(script: str, data: Data) -> list[Target]:
    """Nor can it be quicker than a script that does only the arithmetic, with the same libraries."""
    bare = floor("a bare fit", script, data, THREADS)
    return [near_parsing(data), Within(bare, 1.2, aim=True), Agrees(bare, 1e-6)]


def untidy(name: str, title: str, style: str) -> Workload:
    clean = fit(GROUPED, label="the clean file")
    command = fit(replace(GROUPED, style=style))
    return Workload(f"untidy-{name}", f"5M × 10, {title}", command, [Within(clean, 2), Agrees(clean, 1e-10)])


def huge(name: str, command: Command, megabytes: int | None = None) -> Workload:
    """Ten times the rows of `command`: about ten times the time, and a limit on memory or none more."""
    tenth = replace(command, label="5M rows")
    arguments = (replace(a, rows=a.rows * 10) if isinstance(a, Data) else a for a in command.arguments)
    targets = [Memory(megabytes) if megabytes else FlatMemory(tenth), Within(tenth, 11)]
    return Workload(f"huge-{name}", "50M rows", replace(command, arguments=tuple(arguments)), targets)


PLAIN = fit(NUMBERS, label="the plain fit")
HC1 = fit(GROUPED, TEN, "--se", "hc1")
CLUSTER = fit(GROUPED, TEN, "--cluster", "g")
BY = lmfit(GROUPED, TEN, "--by", "g", "--format", "csv")
FILIP_FIT = fit(Data("filip", 5 * M), FILIP.formula)
FILIP_ESTIMATES = {f"estimate {t}": value for t, value in zip(FILIP.terms, FILIP.estimates, strict=True)}
R_AUGMENT = r("fread + lm + influence + fwrite", "augment.R", NUMBERS, TEN, "r.csv", writes="r.csv")
R_PREDICT = r_with_model("fread + predict + fwrite", "predict.R", "r.csv", writes="r.csv")

WORKLOADS = [
    Workload(
        "csv",
        "CSV, 5M × 10",
        fit(NUMBERS),
        [
            *beats(feols(NUMBERS, TEN), 3),
            *beats(statsmodels(NUMBERS, TEN), 5),
            *beats(polars(NUMBERS), 1.3),
            Memory(200),
            *near_bare_fit("bare_numbers.py", NUMBERS),
        ],
    ),
    Workload(
        "mtcars",
        "32 rows, printed as a table",
        lmfit(*CARS),
        [
            *beats(statsmodels(*CARS), 4),
            *beats(feols(*CARS), 1.3),
            Within(floor("imports alone", "import_only.py"), 1.15),
            Within(base_lm(*CARS), 2.5),
            Agrees(base_lm(*CARS), 1e-12),
            Memory(150),
            Within(base_lm(*CARS), 1, aim=True),
        ],
        as_json=fit(*CARS),
    ),
    untidy("semicolons", "semicolons and decimal commas", "semicolons.csv"),
    untidy("thousands", "thousands marks in y", "thousands.csv"),
    untidy("currency", "three currency columns", "dollars.csv"),
    untidy("aligned", "aligned with spaces", "aligned.txt"),
    untidy("blank", "a blank row in every 1,000", "blank-rows.csv"),
    untidy("total", "a total row", "total-row.csv"),
    untidy("quoted", "every cell quoted", "quoted.csv"),
    Workload("hc1", "5M × 10, HC1 errors", HC1, [*beats(feols(GROUPED, TEN, "hetero"), 3), Memory(800)]),
    Workload(
        "cluster",
        "5M × 10, 1,000 clusters",
        CLUSTER,
        [*beats(feols(GROUPED, TEN, "~g"), 3), Memory(800), near_parsing(GROUPED)],
    ),
    Workload(
        "by",
        "5M × 10, 1,000 groups, as CSV",
        BY,
        [Within(fit(GROUPED, label="the plain fit"), 2), Agrees(r("lm by group", "by.R", GROUPED, TEN, "g"))],
        as_json=fit(GROUPED, TEN, "--by", "g"),
    ),
    *(
        Workload(
            f"by-many-{format}",
            f"4M × 3, 80,000 groups, as {format.upper()}",
            lmfit(MANY_GROUPS, THREE, "--by", "firm", "--format", format, "-o", "groups.out"),
            [Within(fit(MANY_GROUPS, THREE, label="the plain fit"), times)],
        )
        for format, times in [("csv", 5), ("json", 10)]
    ),
    *(
        Workload(
            f"by-many-{name}",
            f"4M × 3, 80,000 groups, {title}",
            lmfit(MANY_GROUPS, *arguments, "--by", "firm", "--format", "csv", "-o", "groups.out"),
            [Within(fit(MANY_GROUPS, *arguments, label="without --by"), 5)],
        )
        for name, title, arguments in [
            ("aliased", "a dummy that is never 1 in a third of them", [f"{THREE} + I(x1 > 2)"]),
            ("clustered", "clustered", [THREE, "--cluster", "day"]),
        ]
    ),
    Workload(
        "diagnose",
        "5M × 10",
        lmfit("diagnose", NUMBERS, TEN, "--json"),
        [Within(PLAIN, 3), Memory(800), Agrees(r("lm + influence", "diagnose.R", NUMBERS, TEN))],
    ),
    Workload("plot", "5M × 10, as text", lmfit("plot", NUMBERS, TEN), [Within(PLAIN, 3), Memory(800)]),
    Workload(
        "augment",
        "5M × 10, to CSV",
        lmfit("augment", NUMBERS, TEN, "-o", "rows.csv", writes="rows.csv"),
        beats(R_AUGMENT, 2),
    ),
    Workload(
        "predict",
        "5M × 10, to CSV",
        with_model("predict", NUMBERS, "-o", "rows.csv", writes="rows.csv"),
        beats(R_PREDICT, 2),
    ),
    Workload(
        "score",
        "5M × 10",
        with_model("score", NUMBERS, "--json"),
        [Within(PLAIN, 2, aim=True), Agrees(r_with_model("fread + predict", "score.R"))],
    ),
    Workload("filip", "NIST's Filip, repeated to 5M rows", FILIP_FIT, [Certified(FILIP_ESTIMATES, 1e-12)]),
    Workload(
        "files",
        "5M × 10 in 500 files",
        fit(replace(NUMBERS, style="parts")),
        [Within(PLAIN, 1.3), Agrees(PLAIN, 1e-10)],
    ),
    Workload("pipe", "5M × 10 on a pipe", fit("-", piped=NUMBERS), [Within(PLAIN, 1.5), Agrees(PLAIN, 1e-10)]),
    Workload(
        "gzip",
        "5M × 10, gzipped",
        fit(GZIP),
        [Within(floor("unzipping alone", "unzip_only.py", GZIP), 2), Agrees(PLAIN, 1e-10)],
    ),
    *(
        Workload(name, title, fit(data), [*beats(feols(data, TEN), 5), *beats(polars(data), 1.3), Memory(400)])
        for name, title, data in [
            ("parquet-groups", "20M × 10, in row groups of 1M", PARQUET),
            ("parquet-single", "20M × 10, in one row group", replace(PARQUET, style="one-group.parquet")),
        ]
    ),
    Workload(
        "wide-200",
        "CSV, 200,000 × 200",
        fit(WIDE, "y ~ ."),
        [
            *beats(fread_lm(WIDE, "y ~ ."), 4),
            *beats(polars(WIDE), 1.15),
            Memory(400),
            *near_bare_fit("bare_numbers.py", WIDE),
        ],
    ),
    Workload("wide-2k", "CSV, 20,000 × 2,000", fit(WIDEST, "y ~ ."), beats(fread_lm(WIDEST, "y ~ ."), 3)),
    huge("fit", fit(GROUPED), 300),
    huge("hc1", HC1, 800),
    huge("cluster", CLUSTER, 800),
    huge("by", BY, 800),
    huge("predict", with_model("predict", GROUPED, "-o", "rows.csv")),
    huge("score", with_model("score", GROUPED, "--json")),
    huge("filip", FILIP_FIT),
]
