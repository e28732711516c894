import numpy as np
from matplotlib.colors import to_rgb
from PIL import Image

from irisjax.evaluation.intervals import Estimate
from irisjax.reports.figures import line_plots
from irisjax.reports.tables import latex, markdown, plain_text

ROWS = [{"method": r"my_m.f|<b>%\x", "accuracy": Estimate(0.5, 0.25, 0.75)}, {"method": "none"}]


def test_a_users_text_stays_text_and_an_estimate_shows_its_interval():
    assert markdown(ROWS).splitlines()[2:] == [r"| my_m.f\|&lt;b>%\x | 0.500 (0.250 to 0.750) |", "| none | - |"]
    assert r"my\_m.f\textbar{}\textless{}b\textgreater{}\%\textbackslash{}x & 0.500 (0.250 to 0.750) \\" in latex(ROWS)
    heading, _, last = plain_text(ROWS).splitlines()
    assert heading.index("accuracy") == last.index("-")


def test_a_dollar_in_a_name_is_no_formula(tmp_path):
    curves = {r"$\nonsense$": ([1, 2], [1, 20]), "b": ([1, 2], [3, 4])}
    line_plots(tmp_path / "a.png", r"$\nonsense$", "x", {"y": curves}, yscale="log")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_a_long_line_shows_under_another_and_beside_one_without_values(tmp_path):
    x = np.arange(100)
    curves = {"under": (x, 0 * x), "over": (x, 0 * x), "diverged": (x, np.nan * x)}
    line_plots(tmp_path / "a.png", "title", "x", {"y": curves})
    pixels = np.asarray(Image.open(tmp_path / "a.png").convert("RGB")) / 255
    _, columns = np.nonzero(np.abs(pixels - to_rgb("C0")).max(-1) < 0.1)
    assert np.ptp(columns) > pixels.shape[1] / 2  # wider than the legend
