"""The resend cases that every client must pass."""

import pytest
from alreadyseen import Error, Verdict
from resend_cases import CASES, Script, uris

METHODS = {
    "Add": "add",
    "AddForce": "add_force",
    "Note": "note",
    "Forget": "forget",
    "Contains": "contains",
}
RUNS = [pytest.param(case, False, id=case["name"]) for case in CASES] + [
    pytest.param(case, True, id=f"streamed: {case['name']}")
    for case in CASES
    if case["method"] == "Add"
]


@pytest.mark.parametrize(("case", "streamed"), RUNS)
def test_case(connect, case, streamed):
    groups = [uris(batch["inputs"]) for batch in case["batches"]]
    with Script(case, streamed) as script:
        client = connect(
            script.address,
            retry_for=case["retry_ms"] / 1000,
            timeout=case["timeout_ms"] / 1000,
            batch_size=5000 if streamed else len(groups[0]),  # A full batch is not merged.
        )
        answers = map(getattr(client, METHODS[case["method"]]), groups)
        for batch in case["batches"]:
            if "fails" in batch:
                with pytest.raises(Error) as caught:
                    next(answers)
                assert caught.value.status == batch["fails"]
                continue
            verdicts, expected = next(answers), batch["returns"]
            assert [verdict.name for verdict in verdicts] == expected["verdicts"]
            rejections = {str(index): reason for index, reason in verdicts.rejections.items()}
            assert rejections == expected.get("rejections", {})
            assert verdicts.saturated == expected.get("saturated", False)
        assert next(answers, None) is None


def case_named(words):
    return next(case for case in CASES if words in case["name"])


def test_unknown_verdicts_that_hide_a_failure_are_logged(connect, caplog):
    with Script(case_named("outlives a refusal"), streamed=True) as script:
        assert connect(script.address).add(uris("ab")) == [Verdict.NEW, Verdict.UNKNOWN]
    assert "left some URLs UNKNOWN" in caplog.text and "scripted NOT_FOUND" in caplog.text
