"""`dante verify`."""

from dante.cli.options import ReleaseFolder


def verify(release: ReleaseFolder) -> None:
    """Check every byte of a release. A changed, missing or unlisted file is an error."""
    from dante.release import read
    from dante.release.partial import is_partial, left_out

    folder = read.verify(release)
    if is_partial(folder):
        print(
            f"{folder}: a partial copy; its tables are intact, and "
            f"{len(left_out(folder)):,} files of arrays and pictures were left out"
        )
    else:
        print(f"{folder}: intact")
