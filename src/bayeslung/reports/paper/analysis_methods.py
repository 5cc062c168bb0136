"""How a validation or a cross-validation was made."""

from importlib.metadata import version

from bayeslung.evaluation.bootstrap import REPLICATES
from bayeslung.models.training_set import TrainingSet
from bayeslung.reports.paper.passages import AnalysisPassages, cases_text, class_counts_text, sentences, versions_text
from bayeslung.reports.validation_tables import Results
from bayeslung.runtime.phrases import joined_words
from bayeslung.runtime.software import software_versions

_INTERVALS = (
    f"Intervals are 95%, from {REPLICATES:,} replicates of a Bayesian bootstrap of patients, widened to allow for one "
    "more patient of each class."
)
_DELONG = "DeLong's test, clustered by patient, with Student's t and a floor on the variance for small groups"


def analysis_passages(results: Results, seed: int) -> AnalysisPassages:
    return AnalysisPassages(
        flow=_flow(results),
        overlap=results["warning"] or "No case was recognised as one that the model was trained or calibrated on.",
        missing_data=_missing_data(results),
        metrics=_metrics(results),
        intervals=_INTERVALS,
        comparisons=_comparisons(results),
        subgroups=_subgroups(results),
        robustness=_robustness(results),
        software=_software(seed),
    )


def comparison_methods(training: TrainingSet, methods: list[str], folds: int, seed: int) -> str:
    """The paragraph for a cross-validation."""
    copies = f"The {training.duplicates:,} rows that were copies of another stayed in its fold."
    tests = f"Each AUC was compared with that of {methods[0]} by {_DELONG}, uncorrected for their number."
    return sentences(
        f"The methods {joined_words(methods)} were cross-validated on {len(training.labels):,} cases "
        f"({class_counts_text(training.counts)}), in {folds} folds that were stratified by {training.target}, grouped "
        "by patient, and the same for every method.",
        copies if training.duplicates else "",
        "All preparation was fitted inside each fold, and the out-of-fold predictions were pooled.",
        _INTERVALS,
        "They leave out the variation from refitting.",
        tests if len(methods) > 1 else "",
        _software(seed),
    )


def _software(seed: int) -> str:
    versions = {"bayeslung": version("bayeslung"), **software_versions()}
    return f"The analysis used {versions_text(versions)}, with the seed {seed}."


def _flow(results: Results) -> str:
    flow = results["flow"]
    reasons = {"had no outcome": flow["without_outcome"], "had an outcome in none of the classes": flow["in_no_class"]}
    left_out = joined_words([f"{count:,} {reason}" for reason, count in reasons.items() if count])
    return sentences(
        f"The model was evaluated on {cases_text(flow['analysed_by_class'], results['patients'])}.",
        f"Of {flow['given']:,} cases given, {left_out}, and were left out." if left_out else "No case was left out.",
    )


def _missing_data(results: Results) -> str:
    absent = results["absent_inputs"]
    partly = [
        f"{name} in {count:,} ({count / results['cases']:.1%})"
        for name, count in results["missing_inputs"].items()
        if name not in absent
    ]
    if not (absent or partly):
        return "No case lacked an input."
    return sentences(
        f"Every case lacked {joined_words(absent)}." if absent else "",
        f"Some cases lacked an input: {joined_words(partly)}." if partly else "",
    )


def _metrics(results: Results) -> str:
    averaged = "Each class was set against the rest, and the results averaged." if len(results["classes"]) > 2 else ""
    return sentences(
        "Discrimination was measured by the areas under the ROC and the precision-recall curve, and overall accuracy "
        "by the Brier score and the log loss. Calibration was measured by the ratio of observed to expected events, "
        "the calibration slope and intercept, the expected calibration error in ten bins, and a curve of restricted "
        "cubic splines on the log-odds. Clinical utility was measured by decision curve analysis.",
        averaged,
    )


def _comparisons(results: Results) -> str:
    rivals = results["against"]
    if not rivals:
        return ""
    names = joined_words([f"{rival['name']} ({rival['kind']}, {rival['cases']:,} cases)" for rival in rivals])
    seen = [
        f"{rival['name']} had been trained on the patients of {rival['cases_seen_in_training']:,} of these cases."
        for rival in rivals
        if rival["cases_seen_in_training"]
    ]
    has_scores = any(rival["kind"] == "published score" for rival in rivals)
    has_probabilities = any(rival["is_probability"] for rival in rivals)
    return sentences(
        f"The model was compared on the same cases with {names}.",
        *seen,
        "In a published score, a term that was unknown added nothing." if has_scores else "",
        f"Areas were compared by {_DELONG}.",
        "Losses were compared by a paired t-test, clustered likewise." if has_probabilities else "",
        "These tests were not corrected for their number.",
    )


def _subgroups(results: Results) -> str:
    if not results["subgroups"]:
        return ""
    return (
        f"Subgroups were formed by {joined_words(list(results['subgroups']))}. Where two had five patients or more of "
        f"each class, their areas were compared by {_DELONG}. Holm's correction was applied within each grouping."
    )


def _robustness(results: Results) -> str:
    kinds = dict.fromkeys(row["kind"] for row in results["robustness"] if row["kind"] != "none")
    return f"Robustness was examined by perturbing the inputs ({'; '.join(kinds)})."
