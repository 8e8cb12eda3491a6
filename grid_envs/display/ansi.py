"""ANSI colour codes, from the 256-colour palette that every current terminal has."""


def paint(text: str, foreground: int, background: int | None = None, bold: bool = False) -> str:
    codes = ["1"] if bold else []
    codes.append(f"38;5;{foreground}")
    if background is not None:
        codes.append(f"48;5;{background}")
    return f"\x1b[{';'.join(codes)}m{text}\x1b[0m"
