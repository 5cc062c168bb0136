"""Inputs that lie past a limit."""

import gzip
import zipfile

import nibabel
import numpy as np
import pandas as pd
import xlsxwriter
from making import ct_slices, save_slices


def nifti_header(folder, shape):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_offset(352)
    (folder / "big.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(1000)))
    return folder / "big.nii.gz"


def meta_image(folder, volume):
    (folder / "big.mha").write_text(
        "ObjectType = Image\nNDims = 3\nDimSize = 4000 4000 4000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    return folder / "big.mha"


def many_frames(folder, volume):
    (one,) = ct_slices(volume)[:1]
    one.NumberOfFrames = 10**9
    return save_slices([one], folder / "dicom")


def many_files(folder, volume):
    with zipfile.ZipFile(folder / "big.zip", "w") as archive:
        for number in range(50_001):
            archive.writestr(str(number), b"")
    return folder / "big.zip"


def large_entries(folder, volume):
    with zipfile.ZipFile(folder / "big.zip", "w") as archive:
        archive.writestr("slice", b"x")
        archive.filelist[0].file_size = 2**35
    return folder / "big.zip"


def long_table(folder, volume):
    (folder / "big.csv").write_text("age\n" + "60\n" * 5_000_001)
    return folder / "big.csv"


def wide_table(folder, volume):
    pd.DataFrame(np.zeros((2, 10_001))).to_csv(folder / "big.csv", index=False)
    return folder / "big.csv"


def far_cell(folder, volume):
    with xlsxwriter.Workbook(folder / "big.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "age")
        sheet.write(1_000_000, 16_000, 1)
    return folder / "big.xlsx"


def many_voxels(folder, volume):
    return nifti_header(folder, (30_000,) * 3)


MAKERS = (many_voxels, meta_image, many_frames, many_files, large_entries, long_table, wide_table, far_cell)


def command_for(path):
    is_table = path.suffix in (".csv", ".xlsx")
    return ["predict", "nlst-risk", path, "-o", path.with_name("o.csv")] if is_table else ["inspect", path]
