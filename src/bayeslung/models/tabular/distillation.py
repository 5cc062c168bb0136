"""Hundreds of networks as one: a shared trunk gives a few features, and each draw weighs them in its own way."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bayeslung.cohort import Cohort
from bayeslung.models.base import Distiller
from bayeslung.models.compression import MOST_CHECKED, kept_for_checking
from bayeslung.models.file import model_bytes
from bayeslung.models.quantisation import quantised
from bayeslung.models.tabular.model import TabularModel
from bayeslung.models.tabular.network import Layers, of_draws
from bayeslung.prediction import Prediction, rank_interval
from bayeslung.runtime.progress import progress
from bayeslung.runtime.randomness import stream

_PILOT_ROUNDS = 4
_HEADER_BYTES = 2000
_ROUNDS, _BATCH, _USES = 40, 128, 4  # each round has new rows, and uses each a few times
_WORK, _STEPS = 1e8, (200, 400)  # weights times steps, in a round
_AT_ONCE = 200
_FEATURES_A_UNIT = 0.5
_WIDTHS = range(16, 400, 8)
_MEAN_WEIGHT, _END_WEIGHT = 30.0, 5.0  # beside that of each draw's own error
_RATE = 3e-3
_BLUR = 0.3  # of the draws' spread


def simulated_scores(
    model: TabularModel, count: int, random: np.random.Generator, real: np.ndarray | None = None
) -> np.ndarray:
    """Rows from the model of the inputs, some spread wider, as real inputs have longer tails than it has.

    Up to half are `real` rows with noise, if any are given.
    """
    preparation = model.preparation
    scores, numbers = preparation.mixture.sample(count, random), len(preparation.numbers)
    scores[:, :numbers] *= np.exp(random.normal(0, 0.3, (count, 1)))
    if real is not None:
        some, made = real[random.integers(len(real), size=min(count // 2, 50 * len(real)))], scores
        some[:, :numbers] += made[: len(some), :numbers] * random.uniform(0, 0.5, (len(some), 1))
        scores[: len(some)] = np.where(np.isnan(some), made[: len(some)], some)
    # The ends of the training range are known, and a skewed input piles up at one of them.
    ends = np.array(
        [[column.low, column.high] for column in preparation.numbers] + [[0, 0]] * len(preparation.categories)
    )
    low, high = preparation.standardise(ends.T)[:, :numbers]
    within = random.random((count, 1)) < 0.8
    scores[:, :numbers] = np.where(within, scores[:, :numbers].clip(low, high), scores[:, :numbers])
    return random.permutation(scores)


def distil(
    model: TabularModel,
    size: int,
    bits: int,
    random: np.random.Generator,
    real: np.ndarray | None,
    rounds: int = _ROUNDS,
) -> TabularModel:
    """A student whose weights take about `size` bytes. Each draw keeps its own function, and its direct effects."""
    network, inputs = model.network, model.layers()[0][0].shape[-2]
    outputs = model.draws * network.outputs

    def rank(width: int) -> int:
        return min(int(width * _FEATURES_A_UNIT), outputs)

    def cost(width: int) -> float:
        return (inputs + width + 2 * rank(width) + 8) * width + rank(width) * outputs * bits / 8

    width = max((width for width in _WIDTHS if cost(width) <= size), default=_WIDTHS[0])
    steps = int(np.clip(_WORK / cost(width), *_STEPS))
    *hidden, (last, biases), heads = _train(model, [inputs, width, width, rank(width)], rounds, steps, random, real)
    # The draws' weights are stored with a spread near 1, like the direct effects' beside them.
    spreads = np.sqrt((heads**2).mean(axis=(1, 2)))
    heads, gains = (heads.T / spreads).transpose(0, 2, 1).reshape(model.draws, -1), spreads / np.sqrt(2 / rank(width))
    trunk = [(quantised(weights, 8), own) for weights, own in hidden]
    trunk.append(((last * gains).astype(np.float16), biases * gains))
    parameters = np.c_[heads, np.zeros((model.draws, network.outputs)), model.parameters[:, network.dense_size :]]
    student = replace(network, inputs=rank(width), hidden=())
    return replace(model, network=student, parameters=parameters.astype(np.float16), trunk=trunk)


def _lesson(model: TabularModel, count: int, random: np.random.Generator, real: np.ndarray | None) -> tuple[Any, Any]:
    """Inputs, and the teacher's dense outputs (rows, outputs, draws). Rows with wide intervals are favoured."""
    dense, network = model.network.split(model.layers())[0], replace(model.network, groups=(), priors=())
    x = model.preparation.encode(simulated_scores(model, 4 * count, random, real)[None], 1, 0)[0]
    x = x[:, : dense[0][0].shape[-2]]
    doubt = network.probabilities(of_draws(dense, slice(12)), x).std(axis=0).max(axis=1) + 0.01
    x = x[random.choice(len(x), count, replace=False, p=doubt / doubt.sum(dtype=float))]
    logits = np.concatenate(
        [network.logits(dense, some).transpose(1, 2, 0) for some in np.split(x, range(_AT_ONCE, count, _AT_ONCE))]
    )
    return x, logits - logits.mean(axis=1, keepdims=True) if network.outputs > 1 else logits


def _train(
    model: TabularModel, sizes: list[int], rounds: int, steps: int, random: np.random.Generator, real: np.ndarray | None
) -> list[Any]:
    """The trunk's layers, followed by the heads of shape (features, outputs, draws)."""
    rows = steps * _BATCH // _USES
    x, logits = _lesson(model, rows, random, real)
    # The heads start as the directions in which the teacher's draws vary most.
    flat = logits.reshape(rows, -1).astype(np.float64)
    variances, directions = (part[..., ::-1][..., : sizes[-1]] for part in np.linalg.eigh(flat.T @ flat / rows))
    heads = (directions * (variances.clip(1e-6) * flat.shape[1]) ** 0.25).T.reshape(-1, *logits.shape[1:])
    layers: Layers = [
        (
            random.standard_normal((a, b), np.float32) / np.float32(a**0.5 * (10 if b == sizes[-1] else 1)),
            np.zeros((1, b), np.float32),
        )
        for a, b in pairwise(sizes)
    ]
    student = [*layers, heads.astype(np.float32)]
    state = (student, optax.scale_by_adam().init(student))
    done = np.linspace(0, 1, rounds * steps, dtype=np.float32)
    rates = _RATE * np.minimum(20 * done, np.cos(done * np.pi / 2) ** 2)
    with progress("Distilling", rounds) as advance:
        for number, own_rates in enumerate(rates.reshape(rounds, steps)):
            order = np.concatenate([random.permutation(rows) for _ in range(_USES)]).reshape(steps, _BATCH)
            # Each draw's own outputs are learned first, and what users read is added once those are close.
            state = _descend(number >= rounds // 4, state, (x, logits, *_marks(logits)), (order, own_rates))
            x, logits = _lesson(model, rows, random, real)
            advance()
    return jax.device_get(state[0])


def _probabilities(xp: Any, logits: Any) -> Any:
    if logits.shape[1] == 1:
        return (1 + xp.tanh(logits / 2)) / 2
    odds = xp.exp(logits.clip(-40, 40))
    return odds / odds.sum(axis=1, keepdims=True)


def _below(xp: Any, draws: Any, ends: Any, blur: Any) -> Any:
    """A smooth share of the draws that lie below each end, which needs no sorting; and its slope."""
    steps = [xp.tanh((end - draws) / blur) for end in (ends[..., :1], ends[..., 1:])]
    shares = xp.stack([step.mean(axis=-1) for step in steps], axis=-1)
    return shares, xp.stack([(1 - step**2).mean(axis=-1) for step in steps], axis=-1) / blur


def _marks(logits: np.ndarray) -> tuple[np.ndarray, ...]:
    """What the student is held to at the ends of the teacher's intervals."""
    draws = _probabilities(np, logits)
    ends, blur = np.stack(rank_interval(draws.T)).T, _BLUR * draws.std(axis=-1, keepdims=True) + 1e-3
    shares, slopes = _below(np, draws, ends, blur)
    return ends, blur, shares, np.maximum(slopes, 0.02 / blur)


@partial(jax.jit, static_argnums=0)
def _descend(summaries: bool, state: Any, lesson: Any, batches: Any) -> Any:
    def loss(student: list[Any], x: jax.Array, logits: jax.Array, *marks: jax.Array) -> jax.Array:
        for weights, biases in student[:-2]:
            x = jax.nn.relu(x @ weights + biases)
        own = jnp.tensordot(x @ student[-2][0] + student[-2][1], student[-1], 1)
        if not summaries:
            return 0.03 * jnp.mean((own - logits) ** 2)
        found, (ends, blur, shares, slopes) = _probabilities(jnp, own), marks
        errors, end_errors = found - _probabilities(jnp, logits), (_below(jnp, found, ends, blur)[0] - shares) / slopes
        read = _MEAN_WEIGHT * jnp.mean(errors.mean(axis=-1) ** 2) + _END_WEIGHT * jnp.mean(end_errors**2)
        return read + jnp.mean(errors**2 + 0.001 * (own - logits) ** 2)

    def step(state: Any, batch: Any) -> Any:
        gradient = jax.grad(loss)(state[0], *(part[batch[0]] for part in lesson))
        moves, moments = optax.scale_by_adam(eps=1e-10).update(gradient, state[1])
        return (jax.tree.map(lambda at, by: at - batch[1] * by, state[0], moves), moments), None

    return jax.lax.scan(step, state, batches)[0]


def distiller(model: TabularModel, cohort: Cohort | None, seed: int, workers: int | None) -> Distiller:
    """Without a cohort, it learns from simulated cases and is checked on others."""
    random = stream(seed, "distillation")
    if cohort is None:
        checked, taught = simulated_scores(model, MOST_CHECKED, random), None
        checked_on = f"{MOST_CHECKED:,} simulated cases"
    else:
        scores = model.scores(model.input_cells(cohort, workers), cohort.rows.tolist())
        kept = kept_for_checking(len(scores), seed)
        checked, taught = scores[kept], None if kept.all() else scores[~kept]
        checked_on = f"{kept.sum():,} held-out cases"
    other_bytes = len(model_bytes(replace(model, parameters=model.parameters[:0]))) + _HEADER_BYTES

    def whole(most_bytes: int, bits: int) -> TabularModel:
        return distil(model, most_bytes - other_bytes, bits, random, taught)

    def pilot(most_bytes: int, bits: int) -> TabularModel:
        return distil(model, most_bytes - other_bytes, bits, stream(seed, "pilot"), taught, _PILOT_ROUNDS)

    def predict(candidate: TabularModel) -> Prediction:
        return candidate.prediction(candidate.probabilities(checked[None], seed=seed))

    return Distiller(whole, pilot, predict, checked_on)
