"""Jobs in which nearly every frame is a library's."""

import pytest
from incident_runs import HERE

from harness import GIB, Machine, SimulatedGpu, environment

pytestmark = [pytest.mark.framework, pytest.mark.simulator, pytest.mark.long]


@pytest.mark.parametrize(
    ("name", "case"),
    [
        *((name, case) for name in ("trainer", "sharded", "compiled") for case in ("leak", "none")),
        ("trainer", "predictions"),
    ],
)
def test_verdict_and_site(tmp_path, name, case):
    chosen = environment("transformers") if name == "trainer" else environment()
    machine = Machine(tmp_path, SimulatedGpu(capacity=GIB), chosen)
    script = HERE / "stacks" / f"{name}.py"
    machine.python(script, case, env={"HF_HUB_OFFLINE": "1"}, status=0 if case == "none" else 1)
    report = machine.report_json("explain")
    verdict = report["verdict"]
    if case == "none":
        assert verdict["cause"] == "none"
        assert {finding["severity"] for finding in report["findings"]} <= {"info"}
        return
    assert (verdict["cause"], verdict["site"]["file"]) == ("leak", str(script))
    assert f"# blame {case}" in script.read_text().splitlines()[verdict["site"]["line"] - 1]
    if case == "predictions":
        assert "concat" in verdict["library_frame"]["function"]
        assert verdict["library_frame"]["function"] in machine.report("explain")
