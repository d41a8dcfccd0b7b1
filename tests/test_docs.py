"""The manual: its examples run, its links lead somewhere, and it names all that there is."""

import ast
import inspect
import re
import shlex
import shutil
import subprocess
import tomllib
from dataclasses import asdict
from pathlib import Path

import polars as pl
import pytest
import yaml
from helpers import blip, write_strain
from markdown_it import MarkdownIt
from typer.main import get_command

import dante
from dante.cli.app import app
from dante.flows.local import NO_TELEMETRY
from dante.profile import DEFAULT, NAMED
from dante.release.schema import TABLES
from dante.report.text import REASONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
GUIDE = ROOT / "docs/guide.md"
TARGETS = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
CLI = get_command(app)
SHELL = ("sh", "console", "")

# Each command of a block must be run, or be excused by what it needs.
NOT_RUN = {
    "GWOSC": r"dante .*\bO\d[ab]\b",
    "a server": r"dante (deploy|download|prune)|prefect |export |pip install",
    "Docker": r"docker ",
    "a release of real strain": r"dante (show|similar) RELEASE",
    "minutes": r"make |dante (demo|study)|dante .*--profile|\S*python benchmarks/",
}
RUN = r"dante (run|scan) my-files|dante (verify|show|similar) store/|\(cd store/"
# A download needs a server, and test_exports.py runs the one call of hveto.
PYTHON_NOT_RUN = r'dante\.download\(|get_triggers\("H1:DANTE-F001"'

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def reference_section(title):
    return (ROOT / "docs/reference.md").read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]


def tokens(text):
    found = MarkdownIt().enable("table").parse(text)
    return [*found, *(child for token in found for child in token.children or ())]


def blocks(page):
    found = tokens(page.read_text())
    return [(t.info, t.content) for t in found if t.type in ("fence", "code_block")]


def code_spans(text):
    return [token.content for token in tokens(text) if token.type == "code_inline"]


def commands(language, text):
    """Give a block's commands without comments, output, variables in front, or `&` behind."""
    lines = text.replace("\\\n", " ").splitlines()
    if language == "console":
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    bare = (re.sub(r"(^| )#.*|^(\w+=\S* )+", "", line).strip(" &") for line in lines)
    return [line for line in bare if line]


def is_excused(command):
    return any(re.match(pattern, command) for pattern in NOT_RUN.values())


def runs(command):
    return re.match(RUN, command) and not is_excused(command)


def named_command(words):
    """Give the command that the words after `dante` name, and its arguments."""
    command = CLI
    while words and hasattr(command, "commands") and not words[0].isupper():
        command, words = command.commands[words[0]], words[1:]
    return command, words


def options(command):
    return {name for each in command.params for name in each.opts if name.startswith("--")}


def check_files_and_targets(command):
    for path in re.findall(r"(?<![\w/.])(?:benchmarks|containers|tests|\.ci)/[\w./-]*", command):
        assert (ROOT / path).exists() or path.endswith(".env"), f"{command}: no {path}"
    if target := re.match(r"make (\S+)", command):
        assert target[1] in TARGETS


def check_calls(source):
    """Check that each call of DANTE's functions fits its signature."""
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        if name := re.fullmatch(r"dante\.(\w+)", ast.unparse(call.func)):
            keywords = {keyword.arg: keyword.value for keyword in call.keywords}
            inspect.signature(getattr(dante, name[1])).bind(*call.args, **keywords)


@each_page
def test_every_block_is_understood_and_fits_the_real_commands(page, tmp_path):
    for language, text in blocks(page):
        if language in SHELL:
            for line in commands(language, text):
                assert runs(line) or is_excused(line), f"{line}: add it to RUN or NOT_RUN"
                check_files_and_targets(line)
                if line.startswith("dante "):
                    command, arguments = named_command(shlex.split(line)[1:])
                    command.make_context(line, arguments)
        elif language == "python":
            check_calls(text)
        elif language == "toml":
            (tmp_path / "profile.toml").write_text(text)
            assert dante.load_profile(str(tmp_path / "profile.toml")) not in NAMED.values()
        else:
            assert language == "text", f"no test reads a block of {language}"


@each_page
def test_commands_in_the_text_exist(page):
    for span in code_spans(page.read_text()):
        check_files_and_targets(span)
        if span.startswith("dante "):
            command, arguments = named_command(span.split()[1:])
            named = {word for word in arguments if word.startswith("--")}
            assert named <= {"--help", *options(command)}, span


def examples(page):
    """Yield a page's examples that can run here, in order, as (language, source)."""
    for language, text in blocks(page):
        if language in SHELL:
            yield from (("sh", line) for line in commands(language, text) if runs(line))
        elif language == "python" and not re.search(PYTHON_NOT_RUN, text):
            yield language, text


@pytest.fixture
def follow(demo_release, run_flow, tmp_path, monkeypatch):
    """Run a page's examples where a reader would be after `dante demo`, and give its variables.

    Commands run in this process, so that they share its imports and its Prefect server.
    """
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo_release.path, tmp_path / "store/releases" / demo_release.name)
    write_strain(tmp_path / "my-files", 0, 32, [blip(15)])

    def run_examples(page):
        variables = {}
        for language, source in examples(page):
            if language == "python":
                exec(compile(source, page.name, "exec"), variables)
            elif source.startswith("dante "):
                assert not CLI.main(shlex.split(source)[1:], standalone_mode=False)
            else:
                subprocess.run(["bash", "-c", source], check=True)
        return variables

    return run_examples


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p != GUIDE and any(examples(p))], ids=lambda page: page.name
)
def test_the_examples_run_and_leave_the_release_intact(page, follow):
    follow(page)
    assert dante.verify("store/releases/demo")


def test_the_walkthrough_runs_and_finds_what_it_says(follow):
    seen = follow(GUIDE)
    release, family = seen["release"], seen["family"]["family_id"]
    assert "data:image/png" in Path("events.html").read_text()
    assert set(release.families["status"]) == {"baseline"}
    assert seen["similar"]["family_id"].to_list() == [family] * 5
    assert release.table("sensitivity").is_empty()
    assert {stated["background"] for stated in release.thresholds.values()} == {"gaussian"}
    assert len(seen["triggers"]) == len(seen["members"].filter(ifo="H1")) > 0
    assert seen["loudest"].shape == (3, 112, 112)
    assert seen["mine"].select(pl.col("novelty_p").is_between(0, 1)).rows() == [(True,)]
    assert dante.verify("store/releases/demo")


def anchors(page):
    found = tokens(page.read_text())
    headings = (found[n + 1].content for n, t in enumerate(found) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_and_anchors_resolve(page):
    broken = []
    for token in tokens(page.read_text()):
        link = token.attrs.get("href") or token.attrs.get("src")
        if link and "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(link)
    assert not broken


def test_the_manual_names_every_command_and_option():
    studies = CLI.commands["study"].commands
    words = {word for span in code_spans(reference_section("Commands")) for word in span.split()}
    assert {*CLI.commands, *studies} - words == set()
    written = set(re.findall(r"--[a-z-]+", "".join(page.read_text() for page in PAGES)))
    for command in (*CLI.commands.values(), *studies.values()):
        assert options(command) - written == set()


def test_the_profiles_section_names_every_profile_and_key():
    text = reference_section("Profiles")
    assert set(NAMED) - set(code_spans(text)) == set()
    for section, settings in asdict(DEFAULT).items():
        table = text.split(f"### `[{section}]`")[1].split("###")[0]
        first_cells = "".join(re.findall(r"^\|([^|]*)", table, re.MULTILINE))
        assert set(re.findall(r"`(\w+)`", first_cells)) == set(settings)


def test_the_format_section_names_every_table_event_column_and_reason():
    reasons = {re.sub(r"^expect_.*", "expect_...", reason) for reason in REASONS}
    names = {*TABLES, *(column.name for column in TABLES["events"]), *reasons}
    assert names - set(code_spans(reference_section("Release format"))) == set()


def test_the_workflow_calls_the_targets_of_the_local_checks_without_telemetry():
    workflow = yaml.safe_load((ROOT / ".github/workflows/checks.yml").read_text())
    steps = [step.get("run", "") for job in workflow["jobs"].values() for step in job["steps"]]
    for step in steps:
        check_files_and_targets(step)
    local = re.findall(r"^make .*", (ROOT / ".ci/run").read_text(), re.MULTILINE)
    assert [step for step in steps if step.startswith("make ")] == local
    assert (workflow["env"], workflow["permissions"]) == (NO_TELEMETRY, {"contents": "read"})


def test_the_citation_and_the_changelog_have_the_packages_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    assert (citation["version"], citation["license"]) == (project["version"], project["license"])
    assert f"\n## {project['version']}" in (ROOT / "CHANGELOG.md").read_text()
