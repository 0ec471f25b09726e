from tsmon.recorder.inside.notes import CannotCheck, InspectionNotes


def test_a_check_stops_at_its_first_failure_and_keeps_that_reason():
    notes, made = InspectionNotes(), []

    def fail():
        raise CannotCheck("the first reason")

    notes.go_on("no-eos", lambda: made.append("before"))
    notes.go_on("no-eos", fail)
    notes.go_on("no-eos", lambda: made.append("after"))
    notes.go_on("double-bos", lambda: made.append("another rule"))
    notes.skip("a later reason", "no-eos", "bad-labels")
    assert made == ["before", "another rule"]
    assert notes.skipped == {"no-eos": "the first reason", "bad-labels": "a later reason"}
