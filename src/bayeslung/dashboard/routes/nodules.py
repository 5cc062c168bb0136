"""A case's nodules."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from starlette.concurrency import run_in_threadpool

from bayeslung.dashboard.added_masks import add_masks
from bayeslung.dashboard.arrivals import Upload
from bayeslung.dashboard.routes.common import MULTIPART, TheCase, answer
from bayeslung.dashboard.schemas import (
    BrushStroke,
    Click,
    Described,
    EarlierNodule,
    NoduleChanges,
    PossibleNodule,
    Retouch,
)
from bayeslung.dashboard.uploads import receive_upload

router = APIRouter()

Nodule = Annotated[str, Path(description="Its `id`; or its `number`, which moves when an earlier one is removed.")]


@router.post("/cases/{case}/nodules", status_code=201, response_model=Described)
def click(case: TheCase, point: Click) -> Response:
    """Outline and assess the nodule at a point."""
    case.mark("added a nodule", lambda marking: marking.click(point.at, insist=point.insist))
    return answer(case, 201)


@router.post("/cases/{case}/drawings", status_code=201, response_model=Described)
def draw(case: TheCase, stroke: BrushStroke) -> Response:
    """Assess what a stroke of the brush covers, as a new nodule."""
    case.mark("drew a nodule", lambda marking: marking.draw(stroke.as_stroke()))
    return answer(case, 201)


@router.post("/cases/{case}/masks", status_code=201, response_model=Described, openapi_extra=MULTIPART)
async def masks(case: TheCase, request: Request) -> Response:
    """Assess the nodules of a SEG, an RTSTRUCT or an image file of labels."""
    with Upload.begun(case.site) as begun:
        await receive_upload(request, begun.folder)
        await run_in_threadpool(add_masks, case, begun.folder)
    return await run_in_threadpool(answer, case, 201)


@router.patch("/cases/{case}/nodules/{nodule}", response_model=Described)
def edit_nodule(case: TheCase, nodule: Nodule, changes: NoduleChanges) -> Response:
    """Overrule descriptors or sizes."""
    case.edit_nodule(nodule, changes.inputs)
    return answer(case)


@router.patch("/cases/{case}/nodules/{nodule}/outline", response_model=Described)
def retouch(case: TheCase, nodule: Nodule, changes: Retouch) -> Response:
    """Correct its outline. That accepts the nodule, and takes back any size that was typed."""
    nodule_id, number = case.nodule(nodule)
    strokes = [stroke.as_stroke() for stroke in changes.strokes]
    case.mark(
        f"edited the outline of nodule {number}", lambda marking: marking.retouch(nodule_id, strokes, changes.looser)
    )
    return answer(case)


@router.put("/cases/{case}/nodules/{nodule}/earlier", response_model=Described)
def pair(case: TheCase, nodule: Nodule, choice: EarlierNodule) -> Response:
    """Say which nodule of the earlier scan it is. Its `id` follows, and its `number` stays."""
    nodule_id, number = case.nodule(nodule)
    case.mark(f"changed the match of nodule {number}", lambda marking: marking.pair(nodule_id, choice.earlier))
    return answer(case)


@router.post("/cases/{case}/nodules/{nodule}/confirm", response_model=Described)
def confirm_nodule(case: TheCase, nodule: Nodule) -> Response:
    """Say that what the search found is a nodule."""
    case.confirm_nodule(nodule)
    return answer(case)


@router.delete("/cases/{case}/nodules/{nodule}", response_model=Described)
def delete_nodule(case: TheCase, nodule: Nodule) -> Response:
    """The later ones' numbers move up, and their IDs stay."""
    case.delete_nodule(nodule)
    return answer(case)


@router.post("/cases/{case}/possible/dismiss", response_model=Described)
def dismiss_possible(case: TheCase, possible: PossibleNodule) -> Response:
    """Say that a possible nodule is none, which takes it out of the report."""
    case.dismiss_possible(possible.at)
    return answer(case)
