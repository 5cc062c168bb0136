import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayeslung import InputError
from bayeslung.tables.reading import read_table
from bayeslung.tables.writing import write_table

CLEAN = "patient_id,größe,count,site\n007,6.5,1200,Zürich\n008,12.25,3,Bern\n009,,41,Basel\n"
EXPECTED = {
    "patient_id": ["007", "008", "009"],
    "größe": ["6.5", "12.25", ""],
    "count": ["1200", "3", "41"],
    "site": ["Zürich", "Bern", "Basel"],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "table.csv").write_bytes(text.encode(encoding))
    return read_table(tmp_path / "table.csv").to_dict("list")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("1200", '"1,200"'),
        GERMAN,
        GERMAN.replace("1200", "1.200"),
        "sep=;\n" + GERMAN,
        "Nodules of 2020\nExported, by hand\n\n" + CLEAN,
        "Nodules,,,\n" + CLEAN + "Source: our own records,,,\n",
        "".join(f"{number},{line}\n" for number, line in zip(["", 0, 1, 2], CLEAN.splitlines(), strict=True)),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("age,Age\n1,2\n", "More than one column"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Row 3 has 3 cells"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Row 3 has 2 cells"),
        ('a,b\n1,"2\n3,4\n', "quote"),
        ('a,b\n"1,234",2\n', "decimal or a number in thousands"),
        ("a,b,,d\n1,2,3,4\n", "Column 3 has values but no header"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_real_spreadsheets(data):
    diagnosis = read_table(data / "tables/lidc-diagnosis.xls")
    assert diagnosis.iloc[0, :2].tolist() == ["LIDC-IDRI-0068", "3"]
    assert len(diagnosis) == 157
    assert len(read_table(data / "tables/lungx-truth.xlsx")) == 73


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
@given(st.lists(st.from_regex(r'[b-dé][b-dé ,;"|]{0,6}[b-d]', fullmatch=True), min_size=1, max_size=6))
def test_a_written_table_reads_back(tmp_path_factory, suffix, texts):
    frame = pd.DataFrame({"id": [f"0{n}" for n in range(len(texts))], "text": texts, "x": -0.5})
    path = tmp_path_factory.mktemp("table") / f"table.{suffix}"
    write_table(frame, path)
    assert read_table(path).astype(str).to_dict("list") == frame.astype(str).to_dict("list")


def test_written_text_is_never_a_formula(tmp_path):
    frame = pd.DataFrame({"=id": ["=1+1", "@x", "-2+3", "-2.5", "+A1"], "value": -1.0})
    write_table(frame, tmp_path / "table.csv")
    assert pd.read_csv(tmp_path / "table.csv")["'=id"].tolist() == ["'=1+1", "'@x", "'-2+3", "-2.5", "'+A1"]
    write_table(frame, tmp_path / "table.xlsx")
    assert read_table(tmp_path / "table.xlsx")["=id"].tolist() == frame["=id"].tolist()


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_a_long_column_of_measurements_becomes_numbers_and_codes_stay_as_typed(tmp_path, separator, mark):
    sizes = np.random.default_rng(0).normal(size=700).round(5)
    sizes[[3, 650]] = np.nan
    columns = {"scan_id": np.arange(700) + 0.5, "size": sizes, "code": ["162.10", "162.1"] * 350, "zip": "00123"}
    text = pd.DataFrame(columns).to_csv(index=False, sep=separator, na_rep="N/A").replace(".", mark)
    table = read(tmp_path, text)
    np.testing.assert_array_equal(table["size"], sizes)
    assert [table[name][0] for name in ("scan_id", "code", "zip")] == [f"0{mark}5", "162.10", "00123"]


def test_one_word_far_down_a_column_of_numbers_is_kept_for_the_error_to_name(tmp_path):
    cells = [f"{n}.5" for n in range(700)] + ["12 mm"]
    assert read(tmp_path, "size,age\n" + "".join(f"{cell},60\n" for cell in cells))["size"] == cells
