"""The manual's examples run as shown, and it leaves nothing out."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lmcli import reports
from lmcli.cli.app import COMMANDS, command_named
from lmcli.formula.evaluate import FUNCTIONS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "".join(page.read_text(encoding="utf-8") for page in PAGES)


def examples(page):
    """Each command of the page's console blocks, with what it prints."""
    for block in re.findall(r"```console\n(.*?)```", page.read_text(encoding="utf-8"), re.S):
        yield from re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)


def printed(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "LC_ALL": "C.UTF-8"}
    done = subprocess.run(
        ["bash", "-c", f"({command}) 2>&1"], cwd=folder, env=environment, stdout=subprocess.PIPE, encoding="utf-8"
    )
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_examples(page, tmp_path):
    shutil.copytree(ROOT / "fixtures", tmp_path / "fixtures")
    for command, expected in examples(page):
        if "| jq" in command and not shutil.which("jq"):
            pytest.skip("the last example needs jq")
        assert printed(command, tmp_path) == expected, command


def test_every_command_and_option_is_documented():
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    options = {flag for name in COMMANDS for p in command_named(name).params for flag in p.opts if flag[0] == "-"}
    assert [flag for flag in sorted(options) if not re.search(f"`{flag}[` ]", page)] == []
    assert [name for name in COMMANDS if f"`lmfit {name}" not in page] == []


def test_every_key_function_and_note_code_is_documented():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "lmcli").rglob("*.py"))
    codes = re.findall(r'Note\(\s*"(\w+)"', source)
    keys = reports.COEFFICIENT_KEYS + reports.FIT_KEYS + reports.DIAGNOSTIC_KEYS + reports.SCORE_KEYS
    functions = [name for name in FUNCTIONS if not name.startswith("np.")]
    assert [name for name in [*codes, *keys, *functions] if not re.search(f"`{re.escape(name)}[`(]", MANUAL)] == []


def error_codes():
    """The second argument of each call that makes an error."""
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in (ROOT / "lmcli").rglob("*.py"))
    calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call) and len(node.args) > 1]
    making = [
        call for call in calls if re.search(r"([eE]rror|Unfittable|Unknown\w+|_complain)$", ast.unparse(call.func))
    ]
    return {call.args[1].value for call in making if isinstance(call.args[1], ast.Constant)}


def test_every_error_code_is_documented():
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert "unknown_column" in error_codes()
    assert [code for code in sorted(error_codes()) if f"`{code}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{target}#{anchor}"
