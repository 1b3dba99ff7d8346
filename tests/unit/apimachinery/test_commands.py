import uvloop

from kubekit.apimachinery.commands import run_command


def test_a_program_can_open_its_input_by_name_as_nft_does():
    text = "add table ip é\n" * 20_000
    assert uvloop.run(run_command("cat", "/dev/stdin", stdin=text)) == text


def test_a_program_that_is_given_no_input_sees_its_end():
    assert uvloop.run(run_command("cat")) == ""
