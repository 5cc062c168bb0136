"""How a model was made, from its card alone."""

from typing import Any

from bayeslung.models.base import Card, Model
from bayeslung.models.tabular.model import TabularModel
from bayeslung.reports.paper.passages import ModelPassages, cases_text, sentences, versions_text
from bayeslung.reports.paper.scan_methods import scan_passages
from bayeslung.reports.paper.table_methods import table_passages
from bayeslung.runtime.phrases import joined_words


def model_passages(model: Model) -> ModelPassages:
    card = model.card
    own = table_passages(model) if isinstance(model, TabularModel) else scan_passages(card)
    return ModelPassages(
        outcome=f"The model predicts {card.outcome}, among {card.population}.",
        training_cases=_training_cases(card.provenance),
        compression=_compression(card.provenance),
        updating=_updating(card),
        output=sentences(_draws(model.draws), _threshold(card)),
        training_software=_software(card.provenance),
        **own,
    )


def _training_cases(provenance: dict[str, Any]) -> str:
    cases, credit = cases_text(provenance["cases"], provenance["patients"]), provenance.get("credit")
    return sentences(f"It was {credit}" if credit else "", f"Its training set had {cases}.")


def _compression(provenance: dict[str, Any]) -> str:
    if not (done := provenance.get("compression")):
        return ""
    steps = [f"kept with {done['draws']} draws"]
    if done["distilled"]:
        steps.append("distilled")
    if done["pruned"]:
        steps.append(f"pruned by {done['pruned']:.0%}")
    steps.append(f"stored in {done['bits']} bits a weight")
    return (
        f"The model was then {joined_words(steps)}; on {done['checked_on']}, that moved 99% of its probabilities by "
        f"{done['mean_error']:.3f} or less."
    )


def _updating(card: Card) -> str:
    if card.recalibration is None:
        return "The model was not recalibrated."
    fitted, stated = card.provenance.get("calibration"), card.provenance.get("stated_prevalence")
    parts = []
    if fitted:
        terms = "a slope" if fitted["method"] == "temperature" else "a slope and an intercept"
        parts.append(
            f"The model was recalibrated on {fitted['cases']:,} further cases, by {terms} on the log-odds for each "
            f"draw (seed {fitted['seed']})."
        )
    if stated:
        shares = joined_words(
            [f"{share:.1%} of class {name}" for name, share in zip(card.classes, stated, strict=True)]
        )
        parts.append(f"Its odds were moved by Bayes' rule to a stated prevalence of {shares}.")
    return sentences(*parts) or "The model was recalibrated after training."


def _draws(count: int) -> str:
    if count == 1:
        return "The output is one probability for each class."
    return f"The output for each class is the mean probability of {count} draws, with a 95% interval from their spread."


def _threshold(card: Card) -> str:
    if len(card.classes) > 2:
        return "The likeliest class was taken as the prediction."
    called = f"Class {list(card.classes)[1]} was called from a probability of"
    if card.threshold is None:
        return f"{called} 0.5."
    return f"{called} {card.threshold.value:.3g}{_threshold_rule(card, card.threshold.basis)}."


def _threshold_rule(card: Card, basis: str) -> str:
    """Blank where a later step has moved the threshold, or the card does not say."""
    provenance = card.provenance
    chosen_in = provenance.get("calibration") if card.recalibration else provenance["settings"]
    if chosen_in is None or "stated_prevalence" in provenance:
        return ""
    if chosen_in["threshold"] is not None:
        return ", which was given and not fitted"
    if chosen_in.get("sensitivity"):
        return f", chosen {basis} for a sensitivity of {chosen_in['sensitivity']:.0%}"
    return (
        f", chosen by Youden's index ({basis}), and drawn towards the mean probability if a class had fewer than "
        "50 cases"
    )


def _software(provenance: dict[str, Any]) -> str:
    versions = {"bayeslung": provenance["version"], **provenance.get("software", {})}
    return f"Training used {versions_text(versions)}, with the seed {provenance['settings']['seed']}."
