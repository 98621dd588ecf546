"""Scores as a table for the terminal."""

from ostrich.evaluation.metrics import ERRORS, SCORES, Scores


def _cell(scores: Scores, name: str) -> str:
    if name not in scores:
        return "-"
    return f"{scores[name]:+.1%}" if name in ERRORS else f"{scores[name]:.3f}"


def score_table(scores: dict[str, Scores]) -> str:
    width = max(map(len, scores))
    names = [name for name in SCORES if any(name in own for own in scores.values())]
    rows = {"": names} | {title: [_cell(own, n) for n in names] for title, own in scores.items()}
    widths = [max(len(name), 6) + 2 for name in names]
    return "\n".join(
        title.ljust(width) + "".join(map(str.rjust, cells, widths, strict=True))
        for title, cells in rows.items()
    )
