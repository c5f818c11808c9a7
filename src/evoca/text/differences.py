"""Show how a text changed."""


def changed_lines(before: str, after: str) -> list[str]:
    """The lines that went, marked `-`, and those that came, marked `+`."""
    from difflib import unified_diff

    lines = list(unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=0))
    return [f"{line[0]} {line[1:]}" for line in lines[2:] if not line.startswith("@@")]
