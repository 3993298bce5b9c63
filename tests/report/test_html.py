"""report.html, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from cinn_like.report import write_html

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "</script><!--<script>document.title = 'ran'</script>\"'><img src=x onerror=\"document.title = 'ran'\">{{ 7 }}"

#: Opens the report in a frame, acts on it as a reader would, and leaves what it saw as its own text.
DRIVER = """<!doctype html><meta charset="utf-8"><iframe src="report.html"></iframe><script>
onload = async () => {
  const page = frames[0].document;
  const all = (selector) => [...page.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((each) => each.textContent.replace(/\\s+/g, " ").trim());
  const follow = (selector) => new Promise((done) => {
    frames[0].addEventListener("hashchange", done, {once: true});
    page.querySelector(selector).click();
  });
  const enter = (name, value) => {
    const field = page.querySelector(`#filters [name=${name}]`);
    field.value = value;
    field.dispatchEvent(new Event("input", {bubbles: true}));
  };
  const seen = {};
  STEPS
  document.body.textContent = JSON.stringify(seen);
};
</script>"""


def browse(folder, steps):
    if CHROMIUM is None:
        pytest.skip("no chromium on PATH")
    write_html(folder)
    (folder / "driver.html").write_text(DRIVER.replace("STEPS", steps))
    offline = ["--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    local = ["--disable-gpu", "--allow-file-access-from-files", f"--user-data-dir={folder / 'profile'}"]
    local += ["--no-sandbox"] if os.geteuid() == 0 else []  # as root, it does not start otherwise
    command = [CHROMIUM, "--headless", *offline, *local, "--virtual-time-budget=60000", "--dump-dom"]
    page = subprocess.run([*command, (folder / "driver.html").as_uri()], capture_output=True, text=True, timeout=300)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", page.stdout, re.DOTALL)[1]))


@pytest.fixture(scope="module")
def seen(record, report_of):
    lost = dict(message="got 1, expected nan", fusion_class="Reduction", program="%1 = max(%x)", rerun="run it")
    records = [
        *(record("max", "wrong", name=f"f32_{n:02}", **lost) for n in range(60)),
        record("max", "crash", "SIGSEGV", name="i8_4", dtype="int8", fusion_class="Reduction"),
        *(record("exp", name=n, worst_ulps=n, seconds=99, fusion_class="ElementWise") for n in (1, 2, 3)),
        record("exp", "known", fault="old-news", fusion_class="ElementWise"),
        record("exp", "unsupported", dtype="float64", name="f64_4", fusion_class="ElementWise"),
        record("exp", dtype="int8", group="TestMineInvalid"),
        record(MARKUP, "error", MARKUP, id=MARKUP, dtype=MARKUP, program=MARKUP, rerun=MARKUP),
    ]
    steps = """
        seen.charts = [texts("h1"), texts("#classes tr"), texts("#slowest tr"), texts("#ulps tr")];
        seen.cells = all("#map td[title]").map((cell) => [cell.title, cell.dataset.outcome]);
        seen.pages = [all("#list details").length];
        page.querySelector("#more").click();
        seen.pages.push(all("#list details").length, page.querySelector("#more").hidden);
        await follow('#map [title^="max, int8"] a');
        seen.byCell = texts("#list .id");
        page.querySelector("[type=reset]").click();
        enter("text", "NAN f32_07");
        seen.bySearch = texts("#list :is(.id, pre)");
        enter("text", "");
        enter("cause", "old-news");
        seen.byCause = texts("#list .verdict");
        await follow('#verdicts a[href$="error"]');
        seen.markup = texts("#list :is(.id, pre)").concat(texts("#map [scope=row]")[0], texts("dd")[2]);
        seen.intruders = [all("img").length, all("script").length, page.title === "ran"];
    """
    return browse(report_of(records, device=MARKUP), steps)


def test_the_charts_hold_the_runs_figures(seen):
    heading, classes, slowest, ulps = ([text.replace(" ", "") for text in chart] for chart in seen["charts"])
    assert heading == ["62failedin68cases"]
    assert classes[1:] == ["ElementWise" + "4" + "75%", "Reduction" + "61" + "0%"]
    assert slowest[1] == "exp" + "6" + "298.5"
    assert ulps[1:] == ["exp--3-"]


def test_a_cell_has_the_colour_of_its_worst_case_and_refused_calls_have_none(seen):
    assert seen["cells"][1:] == [
        ["exp, float32: 1 known, 3 passed", "known"],
        ["exp, float64: 1 not run", "not run"],
        ["max, float32: 60 failed", "failed"],
        ["max, int8: 1 failed", "failed"],
    ]


def test_failures_are_paged_and_filtered(seen):
    assert seen["pages"] == [50, 63, True]
    assert seen["byCell"] == ["TestMineValues.test_max__i8_4"]
    assert seen["bySearch"] == ["TestMineValues.test_max__f32_07", "%1 = max(%x)", "got 1, expected nan", "run it"]
    assert seen["byCause"] == ["known"]


def test_text_stays_text(seen):
    assert seen["markup"] == [MARKUP] * 6
    assert seen["intruders"] == [0, 2, False]


def test_50000_failures_draw_one_page_and_can_be_searched(record, report_of):
    folder = report_of(record(f"op{n % 137}", "crash", "SIGSEGV", name=f"f32_{n}") for n in range(50_000))
    steps = 'seen.before = [texts("#matching")[0], all("*").length]; enter("text", "f32_49999");'
    seen = browse(folder, steps + 'seen.after = texts("#matching")[0];')
    assert (seen["before"][0], seen["after"]) == ("50,000 of 50,000", "1 of 50,000")
    assert seen["before"][1] < 3000


def test_the_page_refers_to_no_other_file_and_clips_a_flood(record, report_of):
    page = write_html(report_of([record("max", "crash", "\ud800" + "trace\n" * 10**5)])).read_text(encoding="utf-8")
    assert not re.search(r'src=|href="[^#]|url\(|@import|https?:', page)
    assert len(page) < 100_000


def test_a_compiled_case_is_no_pass(record, report_of):
    records = [record("max", "compiled", fusion_class="Reduction")]
    assert "100% compiled" in write_html(report_of(records)).read_text(encoding="utf-8")
