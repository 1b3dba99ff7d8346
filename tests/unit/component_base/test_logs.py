"""klog's lines and files. Each case runs in a process of its own, since logging is global."""

import json
import re
import subprocess
import sys

from tests.polling import eventually

PROGRAM = """
import asyncio, logging, sys
from kubekit.apimachinery.klog import get_logger
from kubekit.component_base.program import ProgramOptions, run_program

async def run(options):
    log = get_logger("lab.chatty")
    log.info("Plain", name="a\\nE0101 forged")
    log.v(2).info("Detail")
    log.error("Trouble", "the cause")
    logging.getLogger("library").warning("From a library")
    if "--log-flush-frequency=10ms" in sys.argv:
        await asyncio.Future()

run_program("program", "", ProgramOptions, run)
"""
COMMAND = [sys.executable, "-c", PROGRAM]


def stderr_of(*flags):
    return subprocess.run([*COMMAND, *flags], capture_output=True, text=True, check=True).stderr


def messages(text):
    return re.findall(r'\] "([^"]*)"', text)


def test_each_record_is_one_line_in_klogs_format():
    lines = stderr_of().splitlines()
    assert all(re.match(r"[IWE]\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \S+:\d+\] ", line) for line in lines)
    assert messages("\n".join(lines)) == ["Starting", "Plain", "Trouble", "From a library"]


def test_verbosity_is_set_for_all_or_by_module():
    assert [
        "Detail" in stderr_of(*flags.split()) for flags in ("-v 2", "--vmodule=chat*=2", "--vmodule=x=2")
    ] == [
        True,
        True,
        False,
    ]


def test_json_has_one_object_a_line():
    records = [json.loads(line) for line in stderr_of("--logging-format=json").splitlines()]
    assert (records[1]["name"], records[2]["err"]) == ("a\nE0101 forged", "the cause")


def test_files_are_flushed_at_exit_and_only_errors_reach_stderr(tmp_path):
    to_files = "--logtostderr=false", f"--log-dir={tmp_path}"
    assert messages(stderr_of(*to_files)) == ["Trouble"]
    assert messages((tmp_path / "program.WARNING").read_text()) == ["Trouble", "From a library"]
    assert len(messages((tmp_path / "program.INFO").read_text())) == 4
    assert len(messages(stderr_of(*to_files, "--stderrthreshold=WARNING"))) == 2
    assert len(messages(stderr_of(*to_files, "--alsologtostderr"))) == 4


def test_files_are_flushed_while_the_program_runs(tmp_path):
    flags, log = (
        ["--logtostderr=false", f"--log-dir={tmp_path}", "--log-flush-frequency=10ms"],
        tmp_path / "program.INFO",
    )
    with subprocess.Popen([*COMMAND, *flags], stderr=subprocess.DEVNULL) as program:
        try:
            eventually(lambda: log.exists() and "From a library" in log.read_text())
        finally:
            program.terminate()
    assert program.returncode == 0
