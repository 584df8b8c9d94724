"""The page in a real browser."""

import pytest
from commands import read_run, run_pytest
from locating import locate, save
from report_runs import CASES, MARKUP, record, run_of

from onnx_conformance.reports.changes import compare_runs
from onnx_conformance.reports.folder import write_report


def texts(page, selector):
    page.locator(selector).first.wait_for()
    return page.locator(selector).all_inner_texts()


def show(page, fragment):
    """Goes to another view of the open page, and gives its text."""
    change = (
        "(hash) => new Promise((done) => { onhashchange = () => done(); location.hash = hash })"
    )
    page.evaluate(change, fragment)
    return page.inner_text("#view")


def column(page, number):
    return texts(page, f".elements tbody tr:not(.gap) > :nth-child({number})")


def test_the_overview_has_counts_and_then_causes_gravest_first(visit, faulty_report):
    page = visit(faulty_report)
    counts = texts(page, "#overview .card:first-child a.badge")
    assert counts == ["1 pass", "1 unsupported", "1 error", "7 mismatch", "1 crash"]
    causes = texts(page, ".causes .badge")
    assert causes[:3] == ["crash", "mismatch in shape", "mismatch in value"]
    assert causes[-1] == "error"
    assert "faulty stands alone" in page.inner_text(".causes")
    assert "--backend=faulty" in page.inner_text("#overview")
    assert not page.locator(".warning").count()


def test_filters_live_in_the_url(visit, faulty_report):
    page = visit(faulty_report)
    page.select_option("[name=status]", "mismatch")
    page.fill("[name=q]", "INT64 large")
    assert texts(page, ".causes a") == ["mine/large_integers"]
    again = visit(faulty_report, page.url.partition("#")[2])
    assert texts(again, ".causes a") == ["mine/large_integers"]
    assert again.input_value("[name=q]") == "INT64 large"
    again.fill("[name=q]", "no such thing")
    again.click("text=Clear the filters")
    assert "mine/crash" in texts(again, ".causes a")


def test_links_lead_from_a_count_to_a_case_to_its_operator_and_back(visit, faulty_report):
    page = visit(faulty_report)
    page.click("text=1 crash")
    assert texts(page, ".cases a") == ["mine/crash"]
    page.click("text=mine/crash")
    assert texts(page, "#view .card strong") == ["SIGSEGV"]
    assert "about to <b>die</b>" in page.inner_text("#view")
    spec = page.get_attribute("text=Spec of Identity", "href")
    assert spec == "https://onnx.ai/onnx/operators/onnx__Identity.html#identity-21"
    rerun, reproduce = texts(page, ".command pre")
    assert rerun.startswith("pytest --backend=faulty")
    assert reproduce.startswith("onnx-conformance reproduce mine/crash --backend=faulty")
    page.click("text=All results for Identity")
    assert "version 21" in texts(page, ".versions th")
    page.go_back()
    page.go_back()
    assert texts(page, ".cases a") == ["mine/crash"]


def test_the_keyboard_alone_searches_opens_and_returns(visit, faulty_report):
    page = visit(faulty_report)
    page.keyboard.type("/mine/n")
    for key in ("Enter", "j", "k", "j"):
        page.keyboard.press(key)
    assert page.inner_text(":focus") == "mine/needle"
    page.keyboard.press("Enter")
    page.wait_for_selector("h2:text('mine/needle')")
    page.keyboard.press("Escape")
    assert texts(page, "a.stop:focus") == ["mine/needle"]


def test_one_wrong_element_of_many_is_in_view_and_marked(visit, faulty_report):
    page = visit(faulty_report, "case=mine/needle")
    [row] = texts(page, ".elements tr:has(td.wrong)")
    assert row.split() == ["[70,33]", "7033.0", "7033.0", "-1.0", "7033.0"]
    assert "Cut: 32 of 10,000 elements" in page.inner_text(".output")
    assert texts(page, ".heat span:not(.level-0)") == ["#"]
    assert "9999 within" in page.inner_text(".histogram")
    assert "1 beyond" in page.inner_text(".histogram")


@pytest.mark.parametrize(
    ("case", "expected", "actual"),
    [
        ("scalar", ["2.5"], ["3.5"]),
        ("not_finite", ["nan", "1.0", "inf", "-inf"], ["-inf", "inf", "1.0", "nan"]),
        (
            "large_integers",
            ["9223372036854775806", "-9007199254740993"],
            ["9223372036854775807", "-9007199254740992"],
        ),
        ("strings", [repr(MARKUP), r"'é\u202e\n'"], [r"'é\u202e\n'", repr(MARKUP)]),
    ],
)
def test_elements_are_shown_exactly(visit, faulty_report, case, expected, actual):
    page = visit(faulty_report, f"case=mine/{case}")
    assert column(page, 3) == column(page, 5) == expected
    assert texts(page, "td.wrong") == actual


def test_an_empty_tensor_shows_its_shape(visit, faulty_report):
    page = visit(faulty_report, "case=mine/empty")
    assert texts(page, ".elements .wrong") == ["float[0]"]
    assert "There are no elements." in page.inner_text(".output")


def test_a_long_sequence_shows_the_item_that_differs(visit, faulty_report):
    page = visit(faulty_report, "case=mine/sequence")
    assert texts(page, ".output h4.mono") == ["[0]", "[1]", "[2]", "[8]"]
    assert texts(page, "td.wrong") == ["9.0", "9.0"]
    assert "Cut: 4 of 9 tensors" in page.inner_text(".output")


@pytest.mark.parametrize("has_script", [True, False])
def test_markup_stays_text_in_every_field(visit, tmp_path, has_script):
    names = dict.fromkeys(("backend", "op", "domain", "message", "signal", "rerun"), MARKUP)
    oracle = {"name": MARKUP, "status": "error", "message": MARKUP}
    node = {"index": 0, "name": MARKUP, "op": MARKUP, "status": "crash", "case": MARKUP}
    run = run_of(
        record(MARKUP, "crash", types=[MARKUP], oracle=oracle, **names),
        record("\ud800", "crash", op="__proto__"),
        command=MARKUP,
        date=MARKUP,
        environment={"onnx": MARKUP},
        backends={MARKUP: MARKUP},
        trace={"model": MARKUP, "backend": MARKUP, "nodes": [node]},
    )
    run["comparison"] = compare_runs(run_of(), run)
    write_report(run, tmp_path)
    page = visit(tmp_path, java_script_enabled=has_script)
    for view in ("trace", "changes", "overview", "matrix", "cases") if has_script else ():
        page.click(f"#tabs a[href*='view={view}']")
        page.wait_for_selector(f"#tabs a[href*='view={view}'][aria-current]")
        page.locator("#view a.stop", has_text="onerror").first.click()
        assert MARKUP in page.inner_text("#view:has(.back) h2")
        assert not page.locator("img").count()
    assert MARKUP in page.inner_text("main")
    assert not page.locator("img").count()


def test_without_scripts_the_counts_and_divergences_are_there(visit, faulty_report):
    page = visit(faulty_report, java_script_enabled=False)
    page.click("#plain summary")
    assert "7 mismatch" in page.inner_text("main")
    assert "mine/crash: it died of SIGSEGV" in page.inner_text("main")


def test_the_matrix_tells_passing_from_lowered_and_untested(visit, tmp_path):
    operators = {"Abs": {"6": ["float"], "13": ["float", "int8", "int64"]}, "Neg": {"13": []}}
    results = [
        record("node/a", types=["float", "int64"]),
        record("node/b", types=["int8"], lowered_opset=12),
        record("node/c_expanded", version=6),
        record("node/d", op="Abs+Neg", version=0),
    ]
    write_report(run_of(*results, operators={"ai.onnx": operators}), tmp_path)
    page = visit(tmp_path, "view=matrix")
    assert texts(page, ".matrix tr:has-text('Neg') td") == ["untested"]
    page.click("text=Abs")
    assert texts(page, ".versions th") == [
        *("Type", "version 13", "version 6"),
        *("float", "int8", "int64"),
    ]
    cells = page.eval_on_selector_all(
        ".versions td", "cells => cells.map((c) => c.querySelector('a')?.title ?? c.innerText)"
    )
    assert cells == [
        *("1 pass", "untested"),
        *("1 pass at a lower opset", "not in spec"),
        *("untested", "not in spec"),
    ]
    page.click(".versions a.lowered")
    page.wait_for_selector("text=Only version 13")
    assert texts(page, ".cases a") == ["node/b"]


def test_the_least_that_a_results_file_holds_is_enough_for_every_view(visit, tmp_path):
    least = {"case": "node/test_abs", "backend": "ref", "op": "Abs", "opset": 2**62 + 1}
    oracle = {"name": "onnxruntime", "status": "mismatch"}
    write_report(run_of({**least, "status": "pass", "oracle": oracle}), tmp_path)
    page = visit(tmp_path)
    for fragment in ("view=overview", "view=cases", "view=matrix", "view=matrix&op=Abs"):
        assert "Abs" in show(page, fragment)
    assert f"opset {2**62 + 1}" in show(page, "case=node/test_abs")
    assert "no case gone" in show(page, "case=gone")


def test_an_incomplete_run_says_so_at_the_top(visit, tmp_path):
    write_report(run_of(record("node/a"), complete=False, planned=5), tmp_path)
    assert texts(visit(tmp_path), "header .warning") == [
        "This run is incomplete: it has 1 of 5 results."
    ]


def test_long_lists_grow_on_request(visit, tmp_path):
    write_report(run_of(*(record(f"node/{i}", "error") for i in range(250))), tmp_path)
    page = visit(tmp_path)
    page.click("text=and 249 more")
    page.click("text=Show more (149 left)")
    assert len(set(texts(page, ".causes a"))) == 250


def test_the_trace_puts_culprits_first_and_above_the_budget(visit, tmp_path):
    nodes = [
        {"index": i, "name": f"n{i}", "op": "Abs", "status": "pass", "error": f"{i % 7 / 10}"}
        for i in range(3000)
    ]
    nodes[900] |= {"status": "mismatch", "error": "40", "case": "locate/n900"}
    nodes[2000] |= {"status": "mismatch", "error": "inf"}
    nodes[5] = {"index": 5, "name": "n5", "op": "If", "status": "unsupported", "message": "why"}
    trace = {"model": "net.onnx", "backend": "b", "nodes": nodes}
    write_report(run_of(record("locate/n900", "mismatch"), trace=trace), tmp_path)
    page = visit(tmp_path)
    assert "2 culprits among 3,000 nodes; 1 not judged" in page.inner_text(".verdict")
    assert texts(page, ".nodes > li > :nth-child(2)")[1:3] == ["#2000 Abs n2000", "#900 Abs n900"]
    finite, infinite, budget, others = (
        mark.bounding_box()["y"]
        for kind in ("a .culprit", ".budget", ".own")
        for mark in page.locator(f".trace {kind}").all()
    )
    assert infinite < finite < budget < others
    page.locator(".trace a .culprit").first.click()
    page.wait_for_selector("h2:text('locate/n900')")


def test_the_trace_shows_a_fusion_as_one_culprit_with_its_path_and_error(visit, tmp_path):
    save(
        tmp_path,
        """(float[9] x) => (float[9] y) <bool c = {1}> {
            y = If(c) <then_branch = t () => (float[9] a) {n = Neg(x)  a = Tanh(n)},
                       else_branch = e () => (float[9] b) {b = Relu(x)}>}""",
    )
    output = locate(tmp_path, "planted,op=Tanh,after=Neg,scales=1.01", code=1)
    used = read_run(tmp_path / "out")["results"][0]["budget_used"]
    assert f"{used} times the budget" in output
    page = visit(tmp_path / "out")
    assert "1 culprit among 3 nodes; 1 not judged" in page.inner_text(".verdict")
    assert texts(page, ".judged li") == [
        "2 nodes judged.",
        "1 node not judged: it holds a culprit.",
        "1 more node did not run, or had no output that anything reads.",
        "Not judged as a whole: it holds a culprit.",
    ]
    assert texts(page, ".nodes > li:nth-child(2) > *")[1:] == [
        "#0 If > then_branch > #0 Neg + #1 Tanh",
        f"{used} \N{MULTIPLICATION SIGN} budget",
        "Each is right alone; they fail only together.",
    ]
    cross, budget = (page.locator(f".trace {x}").bounding_box() for x in ("a .culprit", ".budget"))
    assert cross["y"] < budget["y"]


def test_the_trace_of_two_models_shows_own_and_inherited_errors(visit, tmp_path):
    graph = "(float[99] x) => (float[99] y) {a = Neg(x)  b = Tanh(a)  y = Exp(b)}"
    save(tmp_path, graph, name="original.onnx")
    save(tmp_path, graph.replace("Tanh", "Erf"))
    locate(tmp_path, None, "--against=original.onnx", code=1)
    _, wrong, after = read_run(tmp_path / "out")["trace"]["nodes"]
    page = visit(tmp_path / "out")
    assert "model.onnx against original.onnx: 1 culprit" in page.inner_text(".verdict")
    errors = texts(page, ".nodes > li > :nth-child(3)")
    assert errors[1].startswith(f"{wrong['own_error']} of its size")
    assert errors[3] == f"0 of its size; {after['total_error']} with what it inherits"
    page.locator(".trace a .culprit").click()
    page.wait_for_selector("h2:text('cases/1_b')")


def test_changes_are_listed_and_filtered(visit, tmp_path):
    before = run_of(record("node/a"), record("node/b", "error"))
    after = run_of(record("node/a", "crash"), record("node/b"), record("node/c"))
    write_report(after | {"comparison": compare_runs(before, after)}, tmp_path)
    page = visit(tmp_path)
    assert texts(page, ".changes > li > .badge") == ["regressed", "new", "fixed"]
    page.select_option("[name=change]", "fixed")
    assert texts(page, ".changes a") == ["node/b"]


def test_the_theme_follows_the_system_until_it_is_switched(visit, faulty_report):
    page = visit(faulty_report, color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) != "rgb(255, 255, 255)"
    page.click("text=Light theme")
    page.click("text=1 crash")
    page.reload()
    assert page.evaluate(background) == "rgb(255, 255, 255)"


def test_no_view_is_wider_than_a_phone(visit, faulty_report):
    page = visit(faulty_report, viewport={"width": 360, "height": 700})
    views = ["view=overview", "view=cases", "view=matrix", "view=matrix&op=Identity"]
    for fragment in (*views, *(f"case=mine/{name}" for name in CASES)):
        show(page, fragment)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, fragment


def test_an_answer_to_an_invalid_input_shows_the_rule_and_no_tolerance(visit, tmp_path):
    case = "invalid/squeeze_13_length_is_not_one"
    test = f"onnx-conformance::careless::{case}"
    run_pytest(tmp_path, "--backend=careless", test, "--onnx-report=report", code=1)
    page = visit(tmp_path / "report")
    page.get_by_role("link", name=case).click()
    page.get_by_text("an error is raised").wait_for()
    shown = page.inner_text("body")
    assert "The input must be refused: careless is mismatch, ref pass." in shown
    assert "there are no expected values" in shown
    assert "Tolerance" not in shown
