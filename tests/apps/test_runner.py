# SPDX-License-Identifier: MIT
"""The test runner counts anything but a reported pass as a failure."""

import pytest
from run import Tally


def counts(tally):
    return tally.passed, len(tally.failures)


@pytest.mark.parametrize(
    ("output", "problem", "expected"),
    [
        ("1..2\nok 1 a\nok 2 b\n", None, (2, 0)),
        ("1..1\nok 1 - a\n# ok - first\n1..1\nok 1 - b\n# ok - second\n", None, (2, 0)),
        ("1..2\nok 1 a\nnot ok 2 b\n", "exit status 1", (1, 1)),
        ("1..2\nok 1 a\nok 2 b # SKIP no device\n", None, (1, 1)),
        ("1..1\nok 1 a # XFAIL known\n", None, (0, 1)),
        ("1..3\nok 1 a\n", "exit status -11", (1, 2)),
        ("1..1\nok 1 a\n", "exit status 23", (1, 1)),
        ("1..1\nok 1 a\nok 1 a\n", None, (2, 1)),
        ("ok 1 a\n", None, (1, 1)),
        ("1..0 # SKIP\n", None, (0, 1)),
        ("", None, (0, 1)),
    ],
)
def test_tap_cases_are_counted(output, problem, expected):
    tally = Tally()
    tally.add_tap("program", output, problem)
    assert counts(tally) == expected


def test_selftests_that_time_out_or_never_start_fail():
    output = """TAP version 13
1..3
# selftests: npu: good
# 1..2
# ok 1 global.a
# ok 2 global.b
ok 1 selftests: npu: good
# selftests: npu: slow
# 1..1
# ok 1 global.a
not ok 2 selftests: npu: slow # TIMEOUT 300 seconds
"""
    tally = Tally()
    tally.add_kselftests("guest", ["good", "slow", "lost"], output)
    assert tally.passed == 3
    assert tally.failures == [
        "slow [guest]: TIMEOUT 300 seconds",
        "lost [guest]: planned no cases (did not finish)",
    ]


def test_pytest_skips_and_errors_fail(tmp_path):
    report = tmp_path / "report.xml"
    report.write_text(
        "<testsuite><testcase><system-out/></testcase><testcase><skipped/></testcase>"
        "<testcase><error/></testcase><testcase><failure/></testcase></testsuite>"
    )
    tally = Tally()
    tally.add_junit(report, "exit status 1")
    assert counts(tally) == (1, 3)


def test_pytest_without_a_report_fails(tmp_path):
    tally = Tally()
    tally.add_junit(tmp_path / "missing.xml", "exit status -9")
    assert counts(tally) == (0, 1)
