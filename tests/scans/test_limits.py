import subprocess
import sys

import pytest
from oversized import MAKERS, command_for, nifti_header

from bayeslung import InputError, read_scan
from bayeslung.runtime.limits import check_voxels

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from bayeslung.cli import main
main(sys.argv[1:])
"""


@pytest.mark.parametrize("make", MAKERS)
def test_what_is_past_a_limit_is_refused_within_2_gb(make, phantom, tmp_path):
    command = command_for(make(tmp_path, phantom.volume))
    result = subprocess.run([sys.executable, "-c", CAPPED, *command], capture_output=True, text=True)
    assert (result.returncode, "limit" in result.stderr) == (2, True), result.stderr


def test_the_largest_real_scan_is_within_the_limit_and_a_header_alone_takes_no_memory(tmp_path):
    check_voxels((1024, 1024, 1500))
    with pytest.raises(InputError, match="cut short"):
        read_scan(nifti_header(tmp_path, (1024, 1024, 1500)))
