"""Checks' outcomes as lines for people, and as JUnit XML for CI systems."""

from collections.abc import Iterator
from typing import NamedTuple

from lmcli.errors import printable
from lmcli.reports import Report, result_name


class Verdict(NamedTuple):
    passed: bool
    check: str
    model: str
    observed: str


def verdicts(report: Report) -> Iterator[Verdict]:
    for result in report.results:
        for outcome in result.get("checks", []):
            seen = (f"{k} = {'null' if v is None else format(v, '.10g')}" for k, v in outcome["observed"].items())
            yield Verdict(outcome["passed"], *map(printable, (outcome["check"], result_name(result), ", ".join(seen))))


def line(verdict: Verdict, several: bool) -> str:
    seen = f"  ({verdict.observed})" if verdict.observed else ""
    where = f"  [{verdict.model}]" if several else ""
    return f"{'pass' if verdict.passed else 'FAIL'}  {verdict.check}{seen}{where}"


def junit(report: Report) -> bytes:
    from xml.etree import ElementTree

    found = list(verdicts(report))
    totals = {"tests": str(len(found)), "failures": str(sum(not v.passed for v in found)), "errors": "0"}
    suites = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(suites, "testsuite", totals, name=f"lmfit {report.command}")
    for verdict in found:
        case = ElementTree.SubElement(suite, "testcase", name=verdict.check, classname=verdict.model)
        if not verdict.passed:
            ElementTree.SubElement(case, "failure", message=verdict.observed).text = line(verdict, True)
        ElementTree.SubElement(case, "system-out").text = verdict.observed
    ElementTree.indent(suites)
    return bytes(ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True)) + b"\n"
