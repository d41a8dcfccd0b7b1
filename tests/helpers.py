import subprocess
import sys
from pathlib import Path

from dante.events.event import join_parts
from dante.simulate.files import write_gwosc_file
from dante.simulate.glitches import Glitch, simulate
from dante.simulate.noise import Noise
from dante.simulate.waveforms import sine_gaussian
from dante.strain.ingest import divide
from dante.strain.spans import Span
from dante.strain.stretches import Strain

T0 = 317_383 * 4096
"""A GPS time on the shard grid."""
CPU_TOLERANCE, CUDA_TOLERANCE = 1e-3, 0.05
"""A score near the threshold may move by this much, as docs/method.md states."""


def dante(*arguments, **options):
    """Run the installed command."""
    command = [Path(sys.executable).with_name("dante"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def blip(seconds, snr=30, frequency=120, q=8):
    """A sine-Gaussian `seconds` after T0."""
    return Glitch("blip", T0 + seconds, snr, sine_gaussian(frequency, q))


def strain(start, end, glitches=(), seed=7):
    """Simulated strain between two times that count from T0."""
    return simulate(Noise(seed), Span(T0 + start, T0 + end), glitches)


def write_strain(folder, start, end, glitches=(), ifo="H1", seed=7, **options):
    return write_gwosc_file(folder, ifo, strain(start, end, glitches, seed), **options)


def scan_stretch(scanner, stretch, span=None, **options):
    """The scanner's findings in simulated strain that never was a file."""
    divided = divide(Strain([stretch], []), span or stretch.span, scanner.profile.scan)
    return scanner.scan(divided, **{"described": False, **options})


def whole_events(findings):
    return [event for _, event in join_parts(findings.events)]
