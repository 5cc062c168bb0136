"""The inputs that the dashboard offers, and those that come with an upload."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bayeslung.assessing.inputs import describes_a_nodule, input_columns
from bayeslung.assessing.vocabulary import title_of
from bayeslung.clinical.advice import read_setting
from bayeslung.dashboard.editing import checked_changes
from bayeslung.dashboard.records import CaseRecord
from bayeslung.dashboard.site import Site
from bayeslung.runtime.errors import InputError
from bayeslung.tables.columns import UNSEEN, Category
from bayeslung.tables.spelling import is_missing, level_key


@dataclass(frozen=True)
class InputField:
    """One without `levels` takes a number."""

    name: str
    title: str
    of_nodule: bool
    levels: list[str] = field(default_factory=list)


def input_fields(site: Site) -> list[InputField]:
    fields: dict[str, InputField] = {}
    for column in input_columns(site.models.with_inputs()):
        name = column.name
        own = fields.setdefault(name, InputField(name, title_of(name), describes_a_nodule(name)))
        if isinstance(column, Category):
            own.levels.extend([level for level in column.levels if level not in (*own.levels, UNSEEN)])
    return list(fields.values())


def first_record(site: Site, fields: Mapping[str, str]) -> CaseRecord:
    filled = {name: value for name, value in fields.items() if not is_missing(value)}
    setting = read_setting(filled.pop("setting", None))
    pneumonia = _yes_or_no("pneumonia", filled.pop("pneumonia")) if "pneumonia" in filled else None
    inputs = checked_changes(site, filled)
    for name in filter(describes_a_nodule, inputs):
        raise InputError(f"{name} describes one nodule, and there may be several. Give it at that nodule.")
    return CaseRecord(inputs=inputs, setting=setting, pneumonia=pneumonia)


def _yes_or_no(name: str, text: str) -> bool:
    if level_key(text) not in map(level_key, ("yes", "no")):
        raise InputError(f"{name} is {text!r}. Give yes or no.")
    return level_key(text) == level_key("yes")
