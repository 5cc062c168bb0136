"""Rebuild shipped models: `python -m recipes.shipped [NAME ...]`."""

import sys
from dataclasses import replace

import bayeslung
from bayeslung.cohort import Data
from bayeslung.models.base import Model
from bayeslung.models.file import shipped_path
from bayeslung.models.tabular.model import TabularModel
from recipes import DATA, LIDC_CREDIT, LIDC_POPULATION, show_progress
from recipes.descriptors import NAMES, descriptor_model
from recipes.detector import train_detector
from recipes.lungs import train_lung_model
from recipes.segmenter import train_segmenter

# Few screened nodules are long and thin, and left to itself the network lets the risk fall as one gets longer.
# So the long diameter goes around the hidden layer, with this assumed log odds ratio for each millimetre.
_LONG_DIAMETER = (0.02, 0.005)


def nlst_risk(data: Data = DATA / "tables/nlst.csv") -> Model:
    model = bayeslung.train(
        data,
        target="cancer",
        hidden=(16,),
        threshold=0.05,
        defaults={"change": "no-prior"},
        priors={"diameter_mm": _LONG_DIAMETER},
        outcome="lung cancer diagnosed within about two years",
        population="screened current and former smokers aged 55 to 74 at entry (NLST), judged by their largest nodule",
    )
    assert isinstance(model, TabularModel)
    preparation = model.preparation.with_stand_in("smoking", "never", "former", "the risk is likely an overestimate")
    credit = "trained on the National Lung Screening Trial, Imaging Data Commons subset (CC BY 4.0)."
    return _credited(with_brocks_effects(replace(model, preparation=preparation)), credit)


def with_brocks_effects(model: TabularModel) -> TabularModel:
    """Brock's log odds ratios for what the table lacks, centred on a screened population.

    The spread and the two prevalences are assumptions. The spread is wide enough to allow no effect at all.
    """
    for name, effect, prevalence in (("family_history", 0.2961, 0.22), ("emphysema", 0.2953, 0.31)):
        model = model.with_known_effect(name, effect, 0.22, prevalence)
    return model


def lidc_suspicion(data: Data = DATA / "lidc/nodules.csv") -> Model:
    model = bayeslung.train(
        data,
        outcome="radiologists' median rating of suspicion, not cancer itself",
        population=LIDC_POPULATION,
    )
    return _credited(model, LIDC_CREDIT)


def _credited(model: Model, credit: str) -> Model:
    return model.with_card(provenance=model.card.provenance | {"credit": credit})


RECIPES = {
    "nlst-risk": nlst_risk,
    "lidc-suspicion": lidc_suspicion,
    **{name: lambda name=name: _credited(descriptor_model(name), LIDC_CREDIT) for name in NAMES},
}

if __name__ == "__main__":
    show_progress()
    for name in sys.argv[1:] or [*RECIPES, "lidc-outline", "painted-lungs", "lidc-detector"]:
        if name == "lidc-outline":
            train_segmenter().save(shipped_path(name))
        elif name == "painted-lungs":
            train_lung_model().save(shipped_path(name))
        elif name == "lidc-detector":
            train_detector().save(shipped_path(name))
        else:
            bayeslung.save_model(RECIPES[name](), shipped_path(name))
