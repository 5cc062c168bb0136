import io

import numpy as np
import pydicom
import pytest
from making import ct_slices
from pydicom import uid
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES

from bayeslung import InputError
from bayeslung.hospital.network import Node, start_receiver
from bayeslung.scans.dicom_files import read_headers


@pytest.fixture
def call():
    """Associate with a receiver, offering each list of syntaxes as one context."""
    kept, associations = [], []
    server = start_receiver(("127.0.0.1", 0), "US", [Node("SCANNER")], kept.append)

    def associate(*offers):
        entity = AE("SCANNER")
        for syntaxes in offers:
            entity.add_requested_context(uid.CTImageStorage, syntaxes)
        associations.append(entity.associate(*server.server_address))
        return associations[-1], kept

    yield associate
    for association in associations:
        association.release()
    server.shutdown()


def test_only_syntaxes_that_can_be_decoded_are_accepted(call):
    association, _ = call(*([syntax] for syntax in ALL_TRANSFER_SYNTAXES))
    accepted = [context.transfer_syntax[0] for context in association.accepted_contexts]
    assert len(accepted) == 10
    assert all(pydicom.pixels.get_decoder(syntax).is_available for syntax in accepted)


def test_a_lossless_syntax_is_preferred_to_one_that_may_lose(call):
    association, _ = call([uid.JPEG2000, uid.RLELossless])
    assert association.accepted_contexts[0].transfer_syntax == [uid.RLELossless]


def test_a_deflated_slice_arrives_whole(call, two_nodules):
    one = ct_slices(two_nodules[0])[0]
    one.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    association, kept = call([uid.DeflatedExplicitVRLittleEndian])
    assert association.send_c_store(one).Status == 0
    (instance,) = read_headers({"slice": lambda: io.BytesIO(kept[0])})
    np.testing.assert_array_equal(instance.pixels()[0], one.pixel_array)


@pytest.mark.parametrize("port", [0, 65536])
def test_a_port_that_cannot_exist_is_refused_as_it_is_read(port):
    assert Node.read("PACS@localhost:65535", whole=True) == Node("PACS", "localhost", 65535)
    with pytest.raises(InputError, match="must be from 1 to 65535"):
        Node.read(f"PACS@localhost:{port}", whole=True)
