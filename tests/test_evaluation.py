import surefit


def test_a_row_that_is_left_out_is_not_also_flagged():
    model = surefit.fit({"x": [1, 2, 3, 4, 5], "y": [1.5, 2.1, 2.9, 4.2, 5.1]}, "y")
    measures = model.evaluate({"x": [1, None, 3, 90], "y": [1.4, None, 3.1, 80.0]})
    assert [note["kind"] for note in measures["notes"]] == ["extrapolated", "implausible", "dropped_rows"]
    assert measures["rows"] == {"read": 4, "used": 3}
