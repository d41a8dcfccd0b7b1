"""`dante verify`."""

from dante.cli.options import ReleaseFolder


def verify(release: ReleaseFolder) -> None:
    """Check every byte of a release. A changed, missing or unlisted file is an error."""
    from dante.release import read

    print(f"{read.verify(release)}: intact")
