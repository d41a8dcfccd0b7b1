"""The SNR that a scan needs to find a blip, on which `local` and the rate comparison rest."""

from dante.profile import Profile

DEFAULT_HALF_FOUND_SNR = 7.0
"""The default scan finds half of the short blips at this SNR, as do those with shorter windows."""


def half_found_snr(profile: Profile) -> float:
    """Give the SNR at which the profile's scan finds half of the blips that it finds hardest.

    These are the short ones. `dante study mdc --shape ShortBlip` measured the figures in Gaussian
    noise, and docs/sensitivity.md lists them. A user's profile gets the figure of the named one
    that shows the encoder the same image and takes the same tokens from it.
    """
    if profile.scan.tokens == "cls":
        return 315.0
    return 237.0 if profile.scan.rendering == "paper" else DEFAULT_HALF_FOUND_SNR
