"""scripts/check-layers, which `make lint` runs, on source trees of one file."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/check-layers"


def check(root, path, text):
    file = root / path
    file.parent.mkdir(parents=True)
    file.write_text(text)
    result = subprocess.run([SCRIPT, root], capture_output=True, text=True, timeout=60)
    return result.returncode, result.stderr


@pytest.mark.parametrize("path, folder, header", [
    ("src/model/row.c", "model", "recording/recording.h"),
    ("src/view/print/table.h", "view", "collect/live.h"),
    ("src/symbol/process/symbolizer.c", "symbol", "bpf/sample/shared.h"),
    ("src/cmd/stat.c", "cmd", "count/count.skel.h"),
    ("src/base/text.c", "base", "base/../model/row.h"),
    ("arch/x86/models.c", "arch", "pmu/plan.h"),
    ("bpf/count/maps.h", "bpf", "model/row.h"),
])
def test_an_include_against_the_order_fails(tmp_path, path, folder, header):
    assert check(tmp_path, path, f'/* A\n * file. */\n#include "{header}"\n') == (
        1, f"{path}:3: {folder} may not include {header}\n")


@pytest.mark.parametrize("path, text", [
    ("src/main.c", '#include "cmd/commands.h"'),
    ("src/view/tui/pen.c", '#include "view/print/table.h"\n#include "base/text.h"'),
    ("src/collect/neighbours.c", '#include "bpf/neighbours/shared.h"'),
    ("src/symbol/kernel.c", "#include <bpf/libbpf.h>"),
    ("src/view/print/table.c", 'fputs("a", stdout);'),
    ("src/doctor/verify/print.c", 'printf("a");'),
    ("src/model/row.c", '/* stderr */ open("/dev/stdout"); fprintf(out, "%c", \'"\');'),
])
def test_what_keeps_the_rules_passes(tmp_path, path, text):
    assert check(tmp_path, path, text) == (0, "")


@pytest.mark.parametrize("code, name", [
    ('fputs("a", stderr);', "stderr"),
    ('failure_warn("a");', "failure_warn"),
    ("warnings_print(queue);", "warnings_print"),
    ('printf("a");', "printf"),
])
def test_printing_from_a_lower_folder_fails(tmp_path, code, name):
    assert check(tmp_path, "src/doctor/checks.c", f"/* A\n * file. */\n{code}\n") == (
        1, f"src/doctor/checks.c:3: only commands and views may use {name}\n")


def test_a_new_folder_needs_a_rank(tmp_path):
    assert check(tmp_path, "src/utils/all.c", "") == (
        1, "src/utils/all.c:1: utils has no rank in scripts/check-layers\n")
