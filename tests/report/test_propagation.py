import html

import plomfx
from plomfx.report import propagation_sections, write_page


def test_inputs_that_are_text_stay_text_in_the_picture_and_the_table(tmp_path):
    designs = [{"alloy": "<b>steel", "width": 2}, {"alloy": r"$\frac$", "width": 2}]
    result = plomfx.propagate(lambda x, rng: {"y": rng.normal(len(x["alloy"]))}, designs, 5)
    write_page(tmp_path / "page.html", "Alloys", propagation_sections(result))
    page = (tmp_path / "page.html").read_text()
    assert "<b>" not in page and "data:image/png" in page and "width" not in page.split("<body>")[1]
    assert "alloy = '<b>steel'" in html.unescape(page) and "No solution was checked" in page
