"""The guidelines at their boundaries."""

from dataclasses import replace
from math import pi

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayeslung.clinical.applicability import nodule_scores, person_scores
from bayeslung.clinical.bts import bts
from bayeslung.clinical.codes import icd10
from bayeslung.clinical.facts import Facts, Others, PersonFacts
from bayeslung.clinical.fleischner import fleischner
from bayeslung.clinical.lung_rads import lung_rads
from bayeslung.clinical.next_step import Doubts, next_step

LOW_RISK = {"smoking": "never", "family_history": "no", "emphysema": "no"}
YOUNG_MAN = {"age": 50, "sex": "M", "smoking": "former", "lobe": "RLL"}
PART, GLASS, SPIKY = {"density": "part-solid"}, {"density": "ground-glass"}, {"margin": "spiculated"}
ALONE, SOLID, SUBSOLID = Others(), Others(solid=1), Others(subsolid=1)


def nodule(size, **more):
    ball = {"diameter_mm": size, "short_diameter_mm": size, "volume_mm3": pi / 6 * size**3}
    return Facts.of(ball | {"density": "solid", "margin": "smooth"} | more)


def core(mm):
    return PART | {"solid_diameter_mm": mm, "solid_long_diameter_mm": mm}


def unchanged(days):
    return {"days": days, "is_unchanged": "yes", "volume_ratio": 1.0, "change": "stable" if days >= 330 else "no-prior"}


def grown(ratio, days):
    return {"volume_ratio": ratio, "days": days}


@pytest.mark.parametrize(
    ("facts", "category"),
    [
        *zip(map(nodule, (5.94, 5.96, 7.9, 8, 14.9, 15)), ("2", "3", "3", "4A", "4A", "4B"), strict=True),
        *zip((nodule(mm, change="new") for mm in (3.9, 4, 6, 8)), ("2", "3", "4A", "4B"), strict=True),
        (nodule(7, short_diameter_mm=4.8), "2"),
        (nodule(5, change="growing"), "4A"),
        (nodule(8, change="growing"), "4B"),
        (nodule(7, change="growing", growth_mm=2, days=1100), "4B"),
        (nodule(14.2, growth_mm=1.8, **grown(1.2, 365)), "4B"),
        (nodule(14.2, growth_mm=1.5, **grown(1.3, 365)), "4A"),
        *zip((nodule(12, **core(mm)) for mm in (5.9, 6, 8)), ("3", "4A", "4B"), strict=True),
        (nodule(5, **PART), "2"),
        (nodule(5, **PART, change="new"), "3"),
        (nodule(9, **core(3), change="new"), "4A"),
        (nodule(9, **core(3.9), change="growing"), "4A"),
        (nodule(16, **core(5), change="growing", growth_mm=0, solid_growth_mm=5, days=365), "4B"),
        (nodule(29, **GLASS), "2"),
        (nodule(29, **GLASS, change="growing"), "2"),
        (nodule(30, **GLASS), "3"),
        (nodule(30, **GLASS, change="stable"), "2"),
        (nodule(32, **GLASS, change="growing", doubling_days=300), "4X"),
        *zip((nodule(7, **unchanged(days)) for days in (90, 182, 365)), ("3", "2", "2"), strict=True),
        *zip(
            (nodule(9, **unchanged(days)) for days in (40, 91, 182, 274, 1095)), ("4A", "3", "3", "2", "2"), strict=True
        ),
        (nodule(7, change="stable"), "2"),
        (nodule(10, change="stable"), "3"),
        (nodule(16, **unchanged(1095)), "4B"),
        (nodule(8.2, change="stable", prior_diameter_mm=7.5), "4A"),
        (nodule(8, change="smaller", prior_diameter_mm=10, days=91), "3"),
        (nodule(12, change="smaller", prior_diameter_mm=16, days=365), "4A"),
        (nodule(9, juxtapleural="yes"), "2"),
        (nodule(9, juxtapleural="yes", change="new"), "2"),
        (nodule(10, juxtapleural="yes"), "4A"),
        (nodule(10, short_diameter_mm=9.9, juxtapleural="yes"), "4A"),
        (nodule(9, juxtapleural="yes", change="growing"), "4B"),
        (nodule(9, juxtapleural="yes", **SPIKY), "4X"),
        (nodule(9, pleural_contact="yes"), "4A"),
        (nodule(7, **SPIKY), "4X"),
        (nodule(5, **SPIKY), "2"),
        (nodule(7, **SPIKY, **unchanged(365)), "4X"),
        (nodule(7, **SPIKY, **unchanged(730)), "2"),
        (nodule(12, calcified="yes"), "4A"),
        (nodule(12, calcified="yes", benign_pattern="yes"), "1"),
    ],
)
def test_lung_rads(facts, category):
    assert lung_rads(facts).category == category


@pytest.mark.parametrize(
    ("facts", "others", "months", "words"),
    [
        (nodule(5.4, **LOW_RISK), ALONE, None, "no routine"),
        (nodule(5.4, smoking="never"), ALONE, (12, 12), "optional"),
        (nodule(5.5, **LOW_RISK), ALONE, (6, 12), "consider one"),
        (nodule(8.4, smoking="former"), ALONE, (6, 12), "and at 18"),
        (nodule(8.5), ALONE, (3, 3), "PET/CT"),
        (nodule(26, **SPIKY), SOLID, (3, 3), "PET/CT or biopsy"),
        (nodule(26, **SPIKY), Others(unknown=1), (3, 3), "PET/CT or biopsy"),
        (nodule(7), SOLID, (3, 6), "and at 18"),
        (nodule(7), SUBSOLID, (6, 12), "and at 18"),
        (nodule(7, juxtapleural="yes"), ALONE, None, "no routine"),
        (nodule(7, juxtapleural="yes", **SPIKY), ALONE, (6, 12), "CT"),
        (nodule(7, **unchanged(365)), ALONE, (6, 12), "last CT at 18 to 24"),
        (nodule(7, **unchanged(550)), ALONE, None, "no further"),
        (nodule(9, **unchanged(91)), ALONE, (6, 9), "9 to 12"),
        (nodule(9, **unchanged(1095)), ALONE, None, "no further"),
        (nodule(20, **unchanged(365)), ALONE, (3, 3), "biopsy"),
        (nodule(9, change="growing"), ALONE, (0, 0), "biopsy"),
        (nodule(5, change="growing", **LOW_RISK), ALONE, (3, 3), "3 months"),
        (nodule(5, change="new", **LOW_RISK), ALONE, (6, 6), "6 months"),
        (nodule(5, **GLASS), ALONE, None, "no routine"),
        (nodule(5, **GLASS), SOLID, None, "no routine"),
        (nodule(6, **GLASS), SOLID, (6, 12), "every 2 years"),
        (nodule(5, **GLASS), SUBSOLID, (3, 6), "years 2 and 4"),
        (nodule(9, **GLASS, **unchanged(1095)), ALONE, (24, 24), "until year 5"),
        (nodule(9, **GLASS, **unchanged(1830)), ALONE, None, "no further"),
        (nodule(9, **core(4)), ALONE, (3, 6), "yearly"),
        (nodule(9, **core(4), **unchanged(120)), ALONE, (12, 12), "yearly"),
        (nodule(12, **core(6)), ALONE, (3, 6), "biopsy"),
        (nodule(12, **core(6), **unchanged(120)), ALONE, (0, 0), "biopsy"),
        (nodule(20, **core(8.4)), ALONE, (3, 6), "if it persists"),
        (nodule(20, **core(7) | {"solid_long_diameter_mm": 8.5}), ALONE, (0, 0), "now"),
        (nodule(20, **core(12)), SUBSOLID, (0, 0), "now"),
        (nodule(16, **core(5), change="growing"), ALONE, (0, 0), "now"),
    ],
)
def test_fleischner(facts, others, months, words):
    advice = fleischner(facts, others)
    assert (advice.months, words in advice.next_step) == (months, True)


@pytest.mark.parametrize("facts", [nodule(7, age=34), nodule(7, known_cancer="yes"), nodule(7, immunosuppressed="yes")])
def test_fleischner_is_withheld_where_it_does_not_apply(facts):
    advice = fleischner(facts, ALONE)
    assert advice.withheld
    assert advice.next_step is advice.months is None


def test_a_mass_is_outside_fleischner_and_its_work_up_is_due_now():
    advice = fleischner(nodule(31), ALONE)
    assert ("needs a work-up" in advice.withheld, advice.next_step, advice.months) == (True, None, (0, 0))
    assert next_step("fleischner", nodule(29), ALONE, Doubts([nodule(29), nodule(31)])).missed_work_up == 0.5


def test_an_unknown_history_is_named_and_gets_both_answers():
    advice = fleischner(nodule(5, age=35, smoking="never"), ALONE)
    assert "high risk" not in advice.category
    for words in ("family history of lung cancer or emphysema", "optional CT at 12 months", "no routine follow-up"):
        assert words in advice.notes[0]


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        (nodule(4.9), "discharge"),
        (nodule(5, volume_mm3=79), "CT at 12 months"),
        (nodule(5.5, volume_mm3=80), "CT at 3 months"),
        (nodule(7.9, volume_mm3=299), "CT at 3 months"),
        (nodule(7.9, volume_mm3=300, **SPIKY, age=80, sex="F", emphysema="yes"), "PET/CT"),
        (nodule(9, **YOUNG_MAN), "CT at 3 months"),
        (nodule(9), "PET/CT"),
        (nodule(22, **YOUNG_MAN), "PET/CT"),
        (nodule(22, **YOUNG_MAN, pet_uptake="absent"), "CT at 3 months"),
        (nodule(22, **YOUNG_MAN, pet_uptake="faint"), "biopsy"),
        (nodule(24, **YOUNG_MAN, pet_uptake="intense"), "work-up now"),
        (nodule(31), "work-up now"),
        (nodule(9, juxtapleural="yes"), "discharge"),
        (nodule(12, benign_pattern="yes"), "discharge"),
        (nodule(7, **unchanged(91)), "CT at 12 months from"),
        (nodule(7, **unchanged(365)), "discharge"),
        (nodule(7, change="stable", days=365), "CT at 24 months from"),
        (nodule(22, **unchanged(365)), "PET/CT"),
        (nodule(7, **grown(2, 399)), "work-up now"),
        (nodule(7, **grown(2, 400)), "consider biopsy"),
        (nodule(7, **grown(2, 600)), "consider biopsy"),
        (nodule(7, **grown(2, 601)), "consider discharge"),
        (nodule(22, **grown(2, 900)), "PET/CT"),
        (nodule(7, **grown(1.25, 91)), "work-up now"),
        (nodule(4.9, **GLASS), "discharge"),
        (nodule(5, **GLASS), "CT at 3 months"),
        (nodule(8, **GLASS, **YOUNG_MAN, **unchanged(91)), "1, 2 and 4 years"),
        (nodule(25, **core(9), **unchanged(91)), "discuss biopsy"),
        (nodule(16, **core(5), change="growing"), "work-up now"),
    ],
)
def test_bts(facts, words):
    step = bts(facts, ALONE).next_step
    assert step == words if words == "discharge" else words in step


NODULES = st.builds(
    lambda size, share, **more: nodule(
        size, solid_diameter_mm=share * size, solid_long_diameter_mm=share * size, **more
    ),
    st.floats(3, 33),
    st.floats(0, 1),
    density=st.sampled_from(["solid", "part-solid", "ground-glass"]),
    margin=st.sampled_from(["smooth", "spiculated"]),
    change=st.sampled_from(["no-prior", "new", "growing", "stable"]),
    smoking=st.sampled_from(["never", "current"]),
)


@settings(max_examples=400)
@given(NODULES, st.floats(1, 1.5), st.sampled_from([SOLID, SUBSOLID, Others(unknown=2)]))
def test_being_larger_spiculated_growing_or_in_company_is_never_milder(facts, ratio, others):
    worse = [facts.resized(ratio, ratio**3), replace(facts, margin="spiculated")]
    worse += [replace(facts, change="growing")] if facts.change != "new" else []
    for rule in (lung_rads, fleischner, bts):
        alone = rule(facts, ALONE).urgency
        assert min(rule(one, ALONE).urgency for one in worse) >= alone
        assert rule(facts, others).urgency >= alone


def test_draws_give_the_chance_of_each_category_and_alternatives_are_told():
    draws = [nodule(mm) for mm in (7, 9, 9, 16)] + [nodule(9, **SPIKY)]
    doubts = Doubts(draws, {"If it is larger,": nodule(12), "If it is glass,": nodule(9, **GLASS)})
    advice = next_step("lung-rads", nodule(9), ALONE, doubts)
    assert advice.chances == {"3": 0.2, "4A": 0.4, "4B": 0.2, "4X": 0.2}
    assert (advice.more_urgent, advice.missed_work_up) == (0.4, 0.4)
    assert advice.notes == ["If it is glass, it is 2: screen again in 12 months."]
    assert next_step("lung-rads", nodule(16), ALONE, doubts).more_urgent == 0


def test_herders_score_follows_its_formula():
    facts = nodule(15, **SPIKY, age=65, smoking="former", lobe="LUL", pet_uptake="moderate")
    assert nodule_scores(facts, 1)["herder"].value == pytest.approx(0.87493, abs=1e-4)  # x = 1.94527


def test_scores_are_given_with_their_assumptions_or_withheld_with_a_reason():
    person = {"age": 65, "sex": "M", "smoking": "former", "lobe": "LUL"}
    mayo = nodule_scores(nodule(15, margin="spiculated", **person), 1)["mayo"]
    assert (mayo.value, mayo.assumed) == (pytest.approx(0.560083), {"cancer_history": "no"})
    assert "needs age" in nodule_scores(nodule(15, smoking="former"), 1)["mayo"].withheld
    mass = nodule_scores(nodule(31, **person), 1)
    assert mass["mayo"].value is None
    assert mass["brock"].value
    assert all("calcified" in one.withheld for one in nodule_scores(nodule(9, calcified="yes", **person), 1).values())


def test_plcom2012_gives_its_worked_examples():
    first = {"age": 62, "race": "white", "education": 4, "bmi": 27, "smoking": "former", "cigarettes_per_day": 80}
    first |= {"years_smoked": 27, "years_quit": 10}
    second = {"age": 68, "race": "black", "education": 2, "bmi": 24, "smoking": "current", "cigarettes_per_day": 20}
    second |= {"years_smoked": 45, "copd": "yes", "family_history": "yes"}
    assert [person_scores(PersonFacts.of(one))["plcom2012"].value for one in (first, second)] == pytest.approx(
        [0.017509, 0.179130], abs=2e-6
    )
    assert "have smoked" in person_scores(PersonFacts.of(first | {"smoking": "never"}))["plcom2012"].withheld
    assert person_scores(PersonFacts(age=60)) == {}


def test_codes_name_the_finding_and_never_a_cancer():
    assert [one.code for one in icd10(nodule(29, smoking="former"), False, "screening")] == [
        "R91.1",
        "Z12.2",
        "Z87.891",
    ]
    assert [one.code for one in icd10(nodule(45, margin="spiculated"), False, None)] == ["R91.8"]
