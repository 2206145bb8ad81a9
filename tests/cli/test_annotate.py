import re
import shutil

import pytest

import made_stacks
from harness import ROOT, Host
from walked import SOURCE, Program, write_recording

UTF8 = {"LC_ALL": "C.UTF-8"}


@pytest.fixture
def program(machine):
    built = Program(machine)
    write_recording(machine, built)
    return built


def line_at(text, instruction):
    return re.search(rf"^.{{15}} +{instruction.address:x} .*", text.split("CODE\n")[1], re.M)[0]


def source_line_of(text):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if text in line)


def test_finds_the_divisions_in_a_real_recording(machine):
    out = machine.run("bpfpmu record -- annotated 400 2>/dev/null; bpfpmu annotate").stdout
    assert re.match(r"hot_loop in /.*/annotated\n", out)
    shares, source = {}, None
    for line in out.split("CODE\n")[1].splitlines():
        if place := re.search(r"annotated.c:\d+  (.*)", line):
            source = place[1]
        elif share := re.match(r" *([\d.]+)%", line):
            shares[source] = shares.get(source, 0) + float(share[1])
    assert sum(shares.values()) == pytest.approx(100, abs=2)
    assert max(shares, key=shares.get) == "sink = ~0UL / (sink | 1) / i;"


@pytest.mark.parametrize("flags", ["-pie -fPIE", "-no-pie", "-fuse-ld=lld"])
def test_shows_samples_source_and_branch_outcomes(machine, flags):
    program = Program(machine, flags)
    write_recording(machine, program)
    out = machine.run("bpfpmu annotate").stdout
    assert out.startswith(f"hot_loop in {program.path}\n"
                          "80 samples, 80.0% of the recorded cpu-clock")
    first, second = program.find("hot_loop", "div")[:2]
    assert line_at(out, first).split()[:2] == ["75.0%", "60"]
    assert line_at(out, second).split()[:2] == ["25.0%", "20"]
    assert f"annotated.c:{source_line_of('targets[i % 8]')}  targets[i % 8]();" in out
    assert re.search(r"0x\w+\(%rip\), %\w+ +# sink\n", out)
    direct, indirect = program.find("hot_loop", "call")
    assert re.search(r"callq +direct_step +# taken 600 times$", line_at(out, direct))
    assert "calls usual_target 75.0%, other_target 25.0%" in line_at(out, indirect)
    skip = program.code[program.code.index(direct) - 1]
    rates = re.search(r"taken (.*)% of \d+; mispredicted (.*)%", line_at(out, skip))
    assert list(map(float, rates.groups())) == pytest.approx([25, 10], abs=0.2)


def test_starts_with_the_hottest_source_lines(machine, program):
    first = program.find("hot_loop", "div")[0]
    division = "sink = ~0UL / (sink | 1) / i;"
    hottest = machine.run("bpfpmu annotate").stdout.split("\n\n")[1].splitlines()
    assert [line.split(None, 4) for line in hottest[1:]] == [
        ["100.0%", "80", f"{first.address:x}", f"annotated.c:{source_line_of(division)}", division]]


def test_folds_cold_code_and_keeps_its_samples(machine):
    machine.write("long.c", "volatile int sink;\nint main(void) {\n" +
                  "".join(f"if (sink) sink = {n};\n" for n in range(1000)) + "}\n")
    machine.run("gcc -g -O1 -Wl,--build-id long.c -o long")
    code = made_stacks.instructions(machine, "long", "main")
    samples = {**{frame: 1 for frame in code[:-9:40]}, code[1234]: 500, code[-1]: 300}
    made_stacks.write(machine.workdir / "bpfpmu.jsonl",
                      {(frame,): count for frame, count in samples.items()})
    out, whole = (machine.run(f"bpfpmu annotate {option}").stdout for option in ["", "--all"])
    hottest = [line.split()[1:3] for line in out.splitlines()[4:6]]
    assert hottest == [["500", f"{code[1234].address:x}"], ["300", f"{code[-1].address:x}"]]
    assert out.count("\n") < 350 < len(code) < whole.count("\n")
    assert "--all" in out and "..." not in whole and "--all" not in whole
    listing = out.split("CODE\n")[1]
    shown = [frame for frame in code if re.search(rf"^.{{15}} +{frame.address:x} ", listing, re.M)]
    assert set(code[1230:1236]) < set(shown)
    assert len(shown) + sum(map(int, re.findall(r"\.\.\. (\d+) instr", listing))) == len(code)
    assert sum(map(int, re.findall(r"^ *[\d.]+% +(\d+)", listing, re.M))) == sum(samples.values())
    # The code after each fold says where it is from.
    assert all("long.c:" in line for line in re.findall(r"instructions\n(.*)", listing))


@pytest.mark.parametrize("env, drawn", [(UTF8, ["┌─", "│ ", "└>"]),
                                        ({"LC_ALL": "C"}, [",-", "| ", "`>"])])
def test_draws_a_jump_from_its_source_to_its_target(machine, program, env, drawn):
    out = machine.run("bpfpmu annotate --no-source", env=env).stdout
    skipped = program.code.index(program.find("hot_loop", "call")[0])
    lines = [line_at(out, each) for each in program.code[skipped - 1:skipped + 2]]
    column = lines[0].index(drawn[0])
    assert [line[column:column + 2] for line in lines] == drawn
    assert "annotated.c" not in out
    assert out.isascii() == (env != UTF8)


@pytest.mark.parametrize("options", ["--function usual_target", "--function ' USUAL_Target '",
                                     "--function _target", "--from +1s",
                                     "--module annotated --function usual",
                                     "--module ' ./Annotated ' --function usual",
                                     "--function 'usual_target()'",
                                     "--function 'char *usual_target(int (*)(long)) const'"])
def test_chooses_a_function(machine, program, options):
    assert machine.run(f"bpfpmu annotate {options}").stdout.startswith("usual_target in ")


def test_a_module_can_be_named_without_its_suffixes(machine):
    write_recording(machine, Program(machine, name="libwork.so.1"))
    assert machine.run("bpfpmu annotate --module libwork").stdout.startswith("hot_loop in ")
    machine.run("bpfpmu annotate --module libw", status=1)


def test_names_library_calls_in_a_function_that_only_calls(machine, program):
    out = machine.run("bpfpmu annotate --function main").stdout
    assert "0 samples" in out and re.search(r"callq +clock@plt", out)


@pytest.mark.parametrize("script, status, message", [
    ("bpfpmu annotate --function absent", 1, "no function named absent was sampled"),
    ("bpfpmu annotate --function absent", 1, "For an inlined one, name its caller"),
    ("bpfpmu annotate --function 'unusual_target(int)'", 1, "no function named"),
    ("bpfpmu annotate --function 'main(int)::inner'", 1, "no function named"),
    ("bpfpmu annotate --module libc.so.6", 1, "no function was sampled in libc.so.6"),
    ("bpfpmu annotate --comm nobody", 1, "no samples of those tasks"),
    ("bpfpmu annotate bpfpmu.jsonl main more", 2, "--function"),
    ("bpfpmu annotate --binary /bin/sh", 1, "no recorded file has its build ID"),
    ("bpfpmu annotate >/dev/full", 1, "No space left"),
    ("rm annotated; mkfifo annotated; bpfpmu annotate", 1, "not a regular file"),
    ("strip -R .eh_frame annotated; bpfpmu annotate", 1, "has no symbol hot_loop"),
    (f"PATH={ROOT}/build bpfpmu annotate", 1, "install LLVM"),
])
def test_says_why_it_cannot(machine, program, script, status, message):
    result = machine.run(script, status=status)
    assert message in result.stderr and not result.stdout


def test_refuses_another_build_and_takes_the_moved_one(machine, program):
    machine.run("mv annotated kept")
    assert "--binary" in machine.run("bpfpmu annotate", status=1).stderr
    rebuilt = Program(machine, "-O1")
    for options in "", "--binary annotated":
        refusal = machine.run(f"bpfpmu annotate {options}", status=1)
        assert f"its build ID is {rebuilt.build_id}, not {program.build_id}" in refusal.stderr
        assert not refusal.stdout
    assert "75.0%" in machine.run("bpfpmu annotate --binary kept").stdout


def test_without_a_build_id_refuses_a_function_that_moved(machine):
    write_recording(machine, Program(machine, "-Wl,--build-id=none"))
    assert "75.0%" in machine.run("bpfpmu annotate").stdout
    Program(machine, "-Wl,--build-id=none -falign-functions=512")
    assert "has no symbol hot_loop" in machine.run("bpfpmu annotate", status=1).stderr


def test_an_unstripped_copy_names_what_was_sampled_stripped(machine, program):
    write_recording(machine, program, names=lambda _: "[unknown]")
    machine.run("cp annotated full; strip -R .eh_frame annotated")
    assert "unstripped" in machine.run("bpfpmu annotate", status=1).stderr
    out = machine.run("bpfpmu annotate --binary full").stdout
    assert out.startswith("hot_loop in ") and "calls usual_target 75.0%" in out


@pytest.mark.parametrize("kind, reason", [("kernel", "kernel's code"), ("anonymous", "run time")])
def test_code_outside_files_is_refused(machine, program, kind, reason):
    write_recording(machine, program, kind=kind)
    assert reason in machine.run("bpfpmu annotate", status=1).stderr


def test_names_and_source_stay_text(machine):
    program = Program(machine, name="-x $(touch ran)\x1b[2J")
    write_recording(machine, program, names=lambda name: name + "\x1b]0;title\a")
    out = machine.run("bpfpmu annotate; test ! -e ran").stdout
    assert r"calls usual_target\x1b]0;title\x07 75.0%" in out and "\x1b" not in out


@pytest.mark.machines("ppc64le")
def test_annotates_another_machines_real_branch_records(machine, tmp_path):
    machine.run("bpfpmu record -b --all-user -- annotated 1500")
    host = Host(tmp_path)
    host.write("bpfpmu.jsonl", machine.read("bpfpmu.jsonl"))
    shutil.copy(ROOT / "build/ppc64le/workloads/annotated", tmp_path)
    out = host.run("bpfpmu annotate --binary annotated --function hot_loop").stdout
    usual = re.search(r"bctrl .*calls usual_target ([\d.]+)%, other_target", out)
    assert float(usual[1]) == pytest.approx(75, abs=12)
    assert re.search(r"bl +direct_step.* # taken \d+ times", out)
