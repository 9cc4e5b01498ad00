"""Markdown tables, a row at a time, so that a long run shows what it has so far."""


def row(*cells: str) -> None:
    print("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |", flush=True)


def header(*names: str) -> None:
    row(*names)
    print("|" + "---|" * len(names), flush=True)
