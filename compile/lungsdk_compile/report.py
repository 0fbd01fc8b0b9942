"""The table and the plot that end a compilation."""

import io
from collections.abc import Iterator

from matplotlib.figure import Figure

from lungsdk.bundle.manifest import Artifact, Manifest, Trial
from lungsdk_compile.gate import MAX_FLAGS_CHANGED

PASSED, FAILED = "#2a6f97", "#c44536"


def table(manifest: Manifest) -> str:
    lines = ["artifact       runtime         MB      ms    AUC  AUC drop  drift p95  changed  gate"]
    for name, runtime, artifact, trial in _rows(manifest):
        if trial.passed:
            verdict = "passed"
        else:
            verdict = "FAILED, left out" if artifact in manifest.left_out else "FAILED, not used"
        if artifact.float_layers:
            verdict += f", with {len(artifact.float_layers)} in float"
        if trial.measured_on != runtime:
            verdict += f" (on {trial.measured_on}: no GPU)"
        milliseconds = "-" if trial.milliseconds is None else f"{trial.milliseconds:.2f}"
        lines.append(
            f"{name:13}  {runtime:11}  {artifact.bytes / 1e6:5.1f}  {milliseconds:>6}  {trial.auc:.3f}  "
            f"{trial.auc_drop:8.4f}  {trial.drift_p95:9.4f}  {trial.flags_changed:7.1%}  {verdict}"
        )
    return "\n".join(lines)


def plot(manifest: Manifest) -> bytes:
    rows = list(_rows(manifest))
    columns: dict[str, list[float | None]] = {
        "Size, MB": [artifact.bytes / 1e6 for *_, artifact, _ in rows],
        "Latency, ms": [trial.milliseconds for *_, trial in rows],
        "AUC": [trial.auc for *_, trial in rows],
        "Changed decisions, %": [100 * trial.flags_changed for *_, trial in rows],
    }
    names = [f"{name} on {runtime}" for name, runtime, *_ in rows]
    colours = [PASSED if trial.passed else FAILED for *_, trial in rows]
    figure = Figure((12, 1.2 + 0.35 * len(rows)), layout="constrained")
    figure.suptitle(f"{manifest.name} {manifest.version} (red fails the gate)", parse_math=False)
    for axes, (title, values) in zip(figure.subplots(1, len(columns), sharey=True), columns.items(), strict=True):
        bars = axes.barh(names, [value or 0 for value in values], color=colours)
        axes.bar_label(bars, ["no GPU" if value is None else f"{value:.3g}" for value in values], padding=3)
        axes.set(title=title, ylim=(len(rows) - 0.4, -0.6), xmargin=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    axes.axvline(100 * MAX_FLAGS_CHANGED, color=FAILED, linestyle=":")
    axes.set_xlim(left=0)
    encoded = io.BytesIO()
    figure.savefig(encoded, format="png", dpi=90)
    return encoded.getvalue()


def _rows(manifest: Manifest) -> Iterator[tuple[str, str, Artifact, Trial]]:
    for artifact in manifest.artifacts + manifest.left_out:
        for runtime, trial in artifact.quality.items():
            yield f"{artifact.target}-{artifact.precision}", runtime, artifact, trial
