"""`compress`: a smaller model file, and what it costs."""

from bayeslung.cohort import Data, read_cohort
from bayeslung.models.base import Model
from bayeslung.models.compression import Steps, compressed
from bayeslung.models.file import load_model, save_model
from bayeslung.runtime import defaults
from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import PathLike, check_output


def compress(
    model: PathLike | Model,
    data: Data | None = None,
    output: PathLike | None = None,
    *,
    draws: int | None = None,
    distil: bool | None = None,
    prune: float = defaults.PRUNED_SHARE,
    bits: int | None = None,
    seed: int = defaults.SEED,
    workers: int | None = None,
    device: str = defaults.DEVICE,
) -> Model:
    """Thin, distil, prune and quantise, in that order. `card.provenance["compression"]` says what was lost.

    Args:
        model: A model, its file, or the name of a shipped one.
        data: Cases like those that it will meet, without labels. A quarter are kept to measure the loss. A model of
            tables can do without, and simulates its inputs.
        output: The model file.
        draws: Thin the posterior, or the ensemble, to this many.
        distil: By default it is tried, and kept only if 99% of means stay within 0.01 and of interval ends within 0.03.
        prune: The share of the smallest weights to set to zero.
        bits: For each weight, from 3 to 8; 16 leaves them as they are. By default the fewest that keep to the same.
        seed: For the distillation and the simulated inputs.
        workers: Processes for reading scans; by default one a core.
        device: For a 3D network: auto, cpu or cuda.
    """
    if output is not None:
        check_output(output, model, data)
    whole = load_model(model).on_device(device)
    steps = Steps(draws=draws, distil=distil, prune=prune, bits=bits)
    if "compression" in whole.card.provenance:
        raise InputError("This model is compressed already. Start from the original.")
    cohort = None if data is None else read_cohort(data)
    small = compressed(whole, cohort, steps, seed, workers)
    if output is not None:
        save_model(small, output)
    return small
