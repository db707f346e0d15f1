from earwitness.detection.denoise import spectral_subtraction
from earwitness.speech.filter_banks import mel_energy

Secret = None


def draw_secret(rng, frames):
    return None


VIEWS = {"denoised": lambda xp, power, energy, secret: mel_energy(xp, spectral_subtraction(xp, power))}
