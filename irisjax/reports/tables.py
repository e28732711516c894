"""An evaluation's report as a table row, and rows as Markdown."""

from collections.abc import Mapping, Sequence
from typing import Any


def markdown(rows: Sequence[Mapping[str, Any]]) -> str:
    def cell(value: Any) -> str:
        text = "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
        return text.replace("|", "\\|").replace("<", "&lt;")

    lines: list[list[Any]] = [
        list(rows[0]),
        ["---"] * len(rows[0]),
        *([row.get(column) for column in rows[0]] for row in rows),
    ]
    return "".join(f"| {' | '.join(map(cell, line))} |\n" for line in lines)


def table_row(report: Mapping[str, Any]) -> dict[str, Any]:
    """The worst case, the paper's columns (c1 is CNN features, c2 style), utility, and then every attack."""
    worst, texture, attacks = report["worst"] or {}, report["worst_on_texture"] or {}, report["attacks"]
    heads = {c: (report["closed_set"] or {}).get(kind, {}) for c, kind in (("c1", "cnn"), ("c2", "style"))}
    row = {
        "method": report["name"],
        "worst rank-1": worst.get("rank1"),
        "by": worst and f"{worst['matcher']}, {worst['attacker']}",
        "texture rank-1": texture.get("rank1"),
        "chance": worst.get("chance"),
        "donor accepted": max(
            (a["donor_accepted"] for a in attacks if a["attacker"] == "unaware" and "donor_accepted" in a), default=None
        ),
        **{f"accuracy {c}": head.get("accuracy") for c, head in heads.items()},
        **{f"FAR {c}": head.get("donor_first") for c, head in heads.items()},
        **{f"IoU {label}": value for label, value in report["iou"].items()},
        **{f"gaze {kind}": (report["gaze_error"] or {}).get(kind) for kind in ("model", "appearance")},
        **{key.replace("_", " "): report[key] for key in ("eye_found", "pupil_shift", "glint_shift", "psnr", "ssim")},
        "ms per image": 1000 * report["seconds_per_image"],
    }
    for attack in attacks:
        name = f"{attack['matcher']}, {attack['attacker']}: "
        for rate in ("rank1", "eer"):
            low, high = attack[f"{rate}_interval"]
            row |= {name + rate: attack[rate], f"{name}{rate} low": low, f"{name}{rate} high": high}
    return row
