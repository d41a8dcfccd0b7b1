"""Why time is skipped, in words."""

REASONS = {
    "no_data": "the source holds no strain",
    "cbc_cat1": "fails the detector's category 1 flag",
    "hardware_injection": "a hardware injection was made",
    "excluded": "the operator excluded its file",
    "edge": "whitening spoils the ends of a stretch",
    "short_stretch": "too short a stretch to estimate a spectrum",
    "noise_step": "the noise level steps, which whitening cannot follow",
    "nan": "the strain is not a number",
    "dropout": "the strain repeats one value, as in a gate",
    "expect_strain_scale": "the values are too large to be strain",
    "expect_strain_not_flat": "the noise floor is below any detector's",
    "expect_noise_floor_scale": "the noise floor is far too high",
    "expect_whitened_unit_variance": "whitening did not give unit variance",
}
