"""The comparisons' ratios beside their targets, as a picture."""

from matplotlib.figure import Figure

TARGETS = {
    "round_trips_vs_textbook": 2,
    "wire_vs_textbook": 2,
    "hot_item_vs_textbook": 10,
    "embedded_vs_eventsourcing": 2,
    "embedded_vs_dbos": 20,
    "http_vs_empty": 0.33,
    "worst_read_at_10x": 0.8,
}
_MET, _MISSED = "#2b7bba", "#d9822b"


def draw(ratios, file):
    keys = [key for key in reversed(TARGETS) if key in ratios]
    shares = [ratios[key] / TARGETS[key] for key in keys]
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(keys, shares, color=[_MET if share >= 1 else _MISSED for share in shares])
    labels = [f"{ratios[key]:.3g} (target {TARGETS[key]:g})" for key in keys]
    axes.bar_label(bars, labels, padding=4, bbox={"color": "white", "pad": 1})
    axes.axvline(1, color="black", linewidth=1, zorder=1)
    axes.set(xlabel="The ratio as a multiple of its target", xlim=(0, 1.35 * max(1, *shares)))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=110)
