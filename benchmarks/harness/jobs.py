"""Every job, with its sizes, its inputs and the tools that do it. `w` is the workspace and `n` the size's amount."""

from harness import inputs
from harness.contest import SIZES, Job, Tool
from harness.inputs import record, run, source


def sized(*amounts: int) -> dict[str, int]:
    return dict(zip(SIZES, amounts, strict=False))


ADMISSIONS = sized(500, inputs.USUAL, 10 * inputs.USUAL)
COPIES = sized(1, 10, 100)  # of the MIMIC-IV demo
COMMAND_LINE = Tool("wardlight", "commands.command")


def command(name, line, amounts=ADMISSIONS, unit="admissions", group="commands") -> Job:
    return Job(name, group, unit, amounts, line, [COMMAND_LINE])


def study_commands(study: str, group: str) -> list[Job]:
    lines = {
        "train": lambda w, n: ["train", study, record(w, n), "--to", "out"],
        "score": lambda w, n: ["score", run(w, study), record(w, n), "--to", "out.parquet"],
        "evaluate": lambda w, n: ["evaluate", run(w, study), record(w, n), "--to", "out"],
        "explain": lambda w, n: ["explain", run(w, study), record(w, n), "--to", "out"],
    }
    return [command(f"{verb}-{study}", line, group=group) for verb, line in lines.items()]


def ward(name: str, program: str) -> Job:
    def arguments(w, n):
        return [inputs.ward_record(w, n), *(run(w, study) for study in inputs.STUDIES)]

    return Job(name, "ward", "admissions", sized(2000, 10_000, 100_000), arguments, [Tool("wardlight", program)])


def plain(way: str) -> Job:
    def line(w, n):
        return ["import", inputs.plain_source(w, n, way), "--to", "out"]

    return command(f"import-{way}", line, sized(100_000, 1_000_000, 10_000_000), "rows", "formats")


def windows(name: str, unit: str, amounts: dict[str, int], of) -> Job:
    def arguments(w, n):
        return [of(w, n), inputs.window_task(w, of(w, n))]

    tools = [
        Tool("wardlight", "windows.ours"),
        Tool("duckdb", "peers.duck.windows", "duckdb"),
        Tool("duckdb-running", "peers.duck.running_windows", "duckdb"),
        # It takes minutes at the usual size.
        Tool(
            "meds-tab", "peers.meds_tab.windows", "meds-tab", ["small"], lambda w, n: [inputs.window_meds(w, of(w, n))]
        ),
    ]
    return Job(name, "peers", unit, amounts, arguments, tools, "windows.agreement")


def against_scikit_learn(name: str, unit: str, amounts: dict[str, int]) -> Job:
    module = name.replace("-", "_")
    tools = [Tool("wardlight", f"{module}.ours"), Tool("scikit-learn", f"{module}.theirs")]
    return Job(name, "models", unit, amounts, lambda w, n: [n], tools, "arrays.agreement")


JOBS = [
    command("help", lambda w, n: ["--help"], {"small": 0}, ""),
    command("demo", lambda w, n: ["demo", "--to", "out"], {"usual": 3000}),
    command("simulate", lambda w, n: ["simulate", "--to", "out", "--admissions", n]),
    command("import", lambda w, n: ["import", source(w, n), "--to", "out"]),
    command("check", lambda w, n: ["check", record(w, n), "--to", "out.html"]),
    command("run", lambda w, n: ["run", source(w, n), "--to", "out"]),
    *study_commands("bacteremia", "commands"),
    command("figure", lambda w, n: ["figure", run(w, "bacteremia"), 1, "--to", "out.pdf"], {"small": 0}, ""),
    command("table", lambda w, n: ["table", run(w, "bacteremia"), 1, "--to", "out.tex"], {"small": 0}, ""),
    command("export", lambda w, n: ["export", record(w, n), "--to", "out"]),
    command("antibiogram", lambda w, n: ["antibiogram", record(w, n)]),
    command("antibiotic-use", lambda w, n: ["antibiotic-use", record(w, n)]),
    *study_commands("cessation", "cessation"),
    ward("serve", "server.serve"),
    ward("rescore", "ward.rescore"),
    *map(plain, ("csv", "csv.gz", "european", "parquet")),
    Job(
        "import-mimic",
        "peers",
        "copies",
        COPIES,
        lambda w, n: [w.mimic(n)],
        [
            Tool("wardlight", "commands.import_source"),
            Tool("duckdb", "peers.duck.load", "duckdb"),
            Tool("mimic-iv-meds", "peers.mimic_iv_meds.extract", "mimic-iv-meds"),
        ],
    ),
    windows("windows", "admissions", ADMISSIONS, record),
    windows("windows-mimic", "copies", COPIES, inputs.mimic_record),
    Job(
        "cohort",
        "peers",
        "admissions",
        ADMISSIONS,
        lambda w, n: [record(w, n)],
        [
            Tool("wardlight", "cohort.ours"),
            Tool("aces", "peers.aces.cohort", "aces", inputs=lambda w, n: [inputs.meds(w, record(w, n))]),
        ],
        "cohort.agreement",
    ),
    against_scikit_learn("bootstrap", "rows", sized(2700, 27_000, 270_000)),
    against_scikit_learn("donors", "days", sized(300, 2300, 23_000)),
    against_scikit_learn("cdiff-grid", "columns", sized(200, 4271)),
    against_scikit_learn("resistance-splits", "splits", sized(1, 5)),
]
