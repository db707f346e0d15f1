"""`earwitness-lab second-opinion`."""

import dataclasses
from pathlib import Path
from typing import Annotated

from earwitness import Guard
from earwitness.bundle import MANIFEST, SHIPPED
from earwitness.errors import EarwitnessError
from earwitness_training.bundling import read_bundle, write_bundle
from earwitness_training.data.cases import load_cases
from earwitness_training.data.folders import Data
from earwitness_training.detectors.second_opinion import LEAST_CLIPS, fit_second_opinion


def refit(
    bundle: Annotated[Path, "the bundle to change; a new one starts as the shipped one"],
    *,
    data: Annotated[Data, "data folders with transcribed clips, noise and rooms"],
) -> None:
    """Fit the detectors "choice" and "agreement" to a bundle's recogniser, and keep its other detectors."""
    source = bundle if (bundle / MANIFEST).exists() else SHIPPED
    if not (fitted := fit_second_opinion(Guard(model=source, seed=0), load_cases(data.folders))):
        raise EarwitnessError(f"the fit needs at least {LEAST_CLIPS} transcribed clips; give more data")
    contents = read_bundle(source)
    write_bundle(bundle, dataclasses.replace(contents, detectors={**contents.detectors, **fitted}))
    print(f"Bundle: {bundle}")
