import jax
import numpy as np
import numpyro
import pytest
from arviz_stats.base import array_stats
from blackjax import diagnostics
from numpyro import distributions
from numpyro.infer import MCMC, NUTS
from scipy.signal import lfilter

from bayeslung import ConvergenceError
from bayeslung.models.tabular.chains import sample
from bayeslung.models.tabular.convergence import convergence, rhat_and_ess, tail_ess
from bayeslung.models.tabular.kernel import Target
from bayeslung.models.tabular.network import Network
from bayeslung.models.tabular.posterior import likelihood_data, posterior_target
from bayeslung.models.tabular.samplers import hmc, mclmc
from bayeslung.models.tabular.samplers.base import Tuning
from bayeslung.models.tabular.settings import SAMPLERS
from bayeslung.prediction import interval


def run(target, method="mclmc", draws=400, budget=10_000, seed=0):
    return sample(target, method=method, chains=4, draws=draws, budget=budget, seed=seed)


def probabilities(network, parameters, x):
    return np.exp(network.log_probabilities(network.layers(parameters), x))


def regression():
    """Linear regression with unit noise and a standard normal prior, and its exact posterior."""
    random = np.random.default_rng(0)
    x = random.normal(size=(40, 6)) @ (np.eye(6) + 0.4) * [1, 1, 1, 0.2, 0.2, 0.2]
    y = x @ random.normal(size=6) + random.normal(size=40)
    covariance = np.linalg.inv(x.T @ x + np.eye(6))

    def log_density(weights, data):
        return -(((data[0] @ weights - data[1]) ** 2).sum() + weights @ weights) / 2

    target = Target(log_density, lambda weights, _: weights, (x, y), {"a": slice(0, 3), "b": slice(3, 6)})
    return target, covariance @ x.T @ y, covariance


@pytest.mark.parametrize("method", SAMPLERS)
def test_a_posterior_known_in_closed_form_is_recovered(method):
    target, mean, covariance = regression()
    draws = run(target, method, draws=8000).draws
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    np.testing.assert_allclose(whitened.mean(axis=1), 0, atol=0.08)
    np.testing.assert_allclose(np.cov(whitened), np.eye(6), atol=0.1)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_likelihood_in_chunks_has_the_plain_value_and_gradient(classes, monkeypatch):
    monkeypatch.setattr("bayeslung.models.tabular.posterior.VALUES_AT_ONCE", 100)
    random, network = np.random.default_rng(0), Network(3, (7, 4), classes, groups=(2,))
    x, labels = random.normal(size=(53, 5)).astype(np.float32), random.integers(classes, size=53)
    target = posterior_target(network, likelihood_data(x, labels, np.zeros(classes, np.float32)), 0)

    def plain(at):
        return network.log_probabilities(network.layers(at), x)[np.arange(53), labels].sum() - at @ at / 2

    at = jax.numpy.array(random.normal(size=network.size))
    found = jax.jit(jax.value_and_grad(target.log_density))(at, target.data)
    for ours, expected in zip(found, jax.jit(jax.value_and_grad(plain))(at), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)


def test_a_logistic_regressions_mass_is_its_posteriors_precision():
    random, network = np.random.default_rng(0), Network(4, (), 2)
    x, truth = (random.normal(size=(2000, 4)) @ (np.eye(4) + 0.5)).astype(np.float32), np.full(5, 0.3, np.float32)
    risks = probabilities(network, truth, x)[:, 1]
    target = posterior_target(network, likelihood_data(x, (random.random(2000) < risks) * 1, np.zeros(2, "f")), 0)
    scaled = np.c_[x * 0.5**0.5, np.full(2000, 3)]
    precision = np.eye(5) + (scaled.T * risks * (1 - risks)) @ scaled
    ratios = np.linalg.eigvals(np.linalg.solve(precision, target.layer_masses(truth)[0])).real
    np.testing.assert_allclose(ratios, 1, atol=0.25)


def test_no_draw_is_kept_from_the_way_to_a_narrow_posterior():
    random = np.random.default_rng(0)
    x = random.normal(size=(8000, 3)).astype(np.float32)
    labels = (random.logistic(size=8000) < x[:, 0] - 3) * 1
    traces = run(posterior_target(Network(3, (), 2), likelihood_data(x, labels, np.zeros(2, np.float32)), 0)).traces
    late = traces[:, traces.shape[1] // 2 :]
    assert np.abs((traces - late.mean(axis=(0, 1))) / late.std(axis=(0, 1))).max() < 6


def test_tied_draws_share_their_rank():
    chains = np.random.default_rng(0).poisson(2, (4, 500, 3)).astype(float)
    np.testing.assert_allclose(rhat_and_ess(chains)[0], array_stats.rhat(chains, 0, 1), atol=1e-6)


def test_a_seed_repeats_and_another_does_not():
    first, again, other = (run(regression()[0], seed=seed).draws for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_chains_stuck_in_different_modes_fail_with_a_message():
    def two_modes(x, _):
        return -((abs(x) - 3) ** 2).sum() * 20

    with pytest.raises(ConvergenceError, match="not converged after 150 draws"):
        run(Target(two_modes, lambda x, _: x, (), {"x": slice(0, 4)}), budget=150)


@pytest.mark.slow
def test_the_default_matches_numpyro_on_a_small_network():
    random = np.random.default_rng(0)
    x = random.normal(size=(120, 3)).astype(np.float32)
    labels = (x[:, 0] * x[:, 1] + x[:, 2] + random.logistic(0, 0.5, 120) > 0).astype(int)

    def model():
        def normal(name, scale, *shape):
            return numpyro.sample(name, distributions.Normal(0, scale).expand(shape))

        hidden = jax.nn.relu(x @ normal("w1", (2 / 3) ** 0.5, 3, 8) + normal("b1", 0.5, 8))
        logits = hidden @ normal("w2", (2 / 8) ** 0.5, 8) + normal("b2", 3.0)
        numpyro.deterministic("p", jax.nn.sigmoid(logits))
        numpyro.sample("y", distributions.Bernoulli(logits=logits), obs=labels)

    oracle = MCMC(NUTS(model), num_warmup=500, num_samples=5000, progress_bar=False)
    oracle.run(jax.random.key(0))
    expected = np.asarray(oracle.get_samples()["p"])
    network = Network(3, (8,), 2)
    found = probabilities(
        network,
        run(posterior_target(network, likelihood_data(x, labels, np.zeros(2, np.float32)), 0), draws=6000).draws,
        x,
    )[..., 1]
    assert np.abs(found.mean(axis=0) - expected.mean(axis=0)).max() < 0.015
    ratios = found.std(axis=0) / expected.std(axis=0)
    assert ratios.mean() == pytest.approx(1, abs=0.03)
    assert np.abs(ratios - 1).max() < 0.15


def test_intervals_cover_95_percent_on_data_simulated_from_the_prior():
    """Forty independent problems, sampled as one so that it is compiled once."""
    random, network, problems = np.random.default_rng(0), Network(3, (6,), 2), 40
    x, unseen = random.normal(size=(2, problems, 50, 3)).astype(np.float32)
    truth = random.normal(size=(problems, network.size))
    labels = random.random((problems, 50)) < probabilities(network, truth, x)[..., 1]
    rows = (likelihood_data(*problem, np.zeros(2, np.float32)) for problem in zip(x, labels * 1, strict=True))
    one, *_ = targets = [posterior_target(network, own, 0) for own in rows]
    data = jax.tree.map(lambda *parts: np.stack(parts), *(own.data for own in targets)) | {"watched": x[:, :5]}
    target = Target(
        lambda flat, data: jax.vmap(one.log_density)(flat.reshape(problems, -1), data).sum(),
        lambda flat, data: jax.vmap(one.watch)(flat.reshape(problems, -1), data).ravel(),
        data,
        {"all": slice(0, truth.size)},
    )
    low, high = interval(probabilities(network, run(target).draws.reshape(400, problems, -1), unseen)[..., 1])
    actual = probabilities(network, truth, unseen)[..., 1]
    assert np.mean((low <= actual) & (actual <= high)) == pytest.approx(0.95, abs=0.03)


def test_rhat_and_ess_match_blackjax_and_theory():
    chains = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=(4, 2000, 5)), axis=1)
    chains[0, :, 0] += 1
    rhat, ess = rhat_and_ess(chains)
    np.testing.assert_allclose(rhat, diagnostics.rhat(chains), atol=1e-4)
    np.testing.assert_allclose(ess[1:], diagnostics.ess_bulk(chains)[1:], rtol=0.02)
    assert ess[1:].mean() == pytest.approx(8000 * 0.3 / 1.7, rel=0.1)
    assert convergence(chains[..., 1:]).reached
    assert not convergence(chains).reached


def test_the_tail_ess_is_arvizs():
    chains = np.random.default_rng(0).normal(size=(4, 600, 3))
    for step in range(1, 600):
        chains[:, step] += [0, 0.6, 0.9] * chains[:, step - 1]
    assert tail_ess(chains) == pytest.approx(array_stats.ess(chains, 0, 1, method="tail", prob=(0.05, 0.95)), rel=0.1)


def test_chains_that_often_diverge_have_not_converged(monkeypatch):
    real = hmc.transition

    def diverging(key, *arguments):
        state, record = real(key, *arguments)
        return state, record._replace(failed=key[0] % 10 == 0)

    monkeypatch.setattr(hmc, "transition", diverging)
    with pytest.raises(ConvergenceError, match=r"and \d+\.\d+% of transitions diverged"):
        run(regression()[0], "hmc", budget=1500)


def test_a_transition_that_blows_up_is_made_again_with_half_the_step():
    """The spread is 0.1. A step of 0.3 is past the integrator's limit, and half of it is within."""

    def log_density(x):
        return -50 * x @ x

    position = 0.1 * jax.random.normal(jax.random.key(0), (1000,))
    state = mclmc.start(jax.random.key(1), position, log_density)
    move = jax.jit(lambda step: mclmc.transition(jax.random.key(2), state, log_density, Tuning(step, np.ones(1000), 5)))
    (_, calm), (moved, repeated), (stayed, hopeless) = map(move, (0.05, 0.3, 3.0))
    assert (calm.gradients, calm.failed) == (2 * 20, False)
    assert repeated.gradients > 2 * 4
    assert not repeated.failed
    assert float(moved.position.std()) == pytest.approx(0.1, rel=0.1)
    assert not np.allclose(moved.position, position)
    assert hopeless.failed
    np.testing.assert_array_equal(stayed.position, position)
