"""Grouping scans into issues, and their metadata."""

import pytest
from cli_helpers import make_scans

import broadsheet
from broadsheet.discovery.issue_grouping import describe_grouping, group_issues
from broadsheet.discovery.metadata_options import MetadataOptions
from broadsheet.discovery.path_metadata import infer_issue_fields
from broadsheet.errors import InputError, UsageError
from broadsheet.model import Source

NAMES = "reel/0001.tif", "reel/0002.tif", "reel/0003.tif"
CSV_TEXT = "file,title,date,page\n0002.tif,Մշակ,1901-05-23,1\n0001.tif,Մշակ,1901-05-23,2\n0003.tif,=1+1,1901-06-03,1\n"
EXPECTED_ISSUES = [
    ("reel/Մշակ_1901-05-23", {"title": "Մշակ", "date": "1901-05-23"}, [(1, "reel/0002"), (2, "reel/0001")]),
    ("reel/1_1_1901-06-03", {"title": "=1+1", "date": "1901-06-03"}, [(1, "reel/0003")]),
]


def make_sources(names):
    return [Source(f"/scans/{name}", 0, 0, name.rpartition(".")[0]) for name in names]


def group_by_options(names, **metadata_options):
    sources = make_sources(names)
    issues = group_issues(
        sources, MetadataOptions(**metadata_options).load_metadata([source.path for source in sources]).metadata
    )
    return [
        (issue.name, issue.metadata, [(source.number, source.name) for source in issue.sources]) for issue in issues
    ]


def group_by_csv(directory, data, names=NAMES, **options):
    (directory / "m.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    return group_by_options(names, csv_path=directory / "m.csv", **options)


def test_directory_is_an_issue_and_so_is_a_file_of_several_pages():
    frames = [Source("/scans/x/b.pdf", frame, 0, f"x/b_000{frame + 1}") for frame in (0, 1)]
    issues = group_issues([*make_sources(["x/a.tif"]), *frames, *make_sources(["x/c.tif", "y/d.tif"])], {})
    assert [(issue.name, len(issue.sources)) for issue in issues] == [("x/x", 2), ("x/b", 2), ("y/d", 1)]


def test_large_flat_directory_is_not_one_issue():
    assert len(group_by_options([f"{i}.tif" for i in range(100)])) == 1
    issues = group_issues(make_sources([f"{i}.tif" for i in range(101)]), {})
    assert [issue.name for issue in issues] == list(map(str, range(101)))
    assert "101 scans stand alone" in describe_grouping(issues, [], {})[0]


@pytest.mark.parametrize(
    ("path", "metadata"),
    [
        ("The_Courier/1901/05/03", {"title": "The Courier", "date": "1901-05-03"}),
        ("x/Courier/1901/1901-05-03", {"title": "Courier", "date": "1901-05-03"}),
        ("Courier_19010503", {"title": "Courier", "date": "1901-05-03"}),
        ("sn83045462/1860010202", {"title": "sn83045462", "date": "1860-01-02", "edition": "2"}),
        ("1901/1901-05-03/ed-2", {"date": "1901-05-03", "edition": "2"}),
        ("1901/1901-05-03", {"date": "1901-05-03"}),
        ("Zangou_1937_91", {}),
        ("reel_19011399", {}),
        ("IMG_20240115_0930", {}),
        ("03.05.1901", {}),
    ],
)
def test_metadata_comes_from_directories(path, metadata):
    assert infer_issue_fields(path) == metadata


def test_pattern_groups_and_numbers_a_flat_directory():
    names = ["Le_Temps_19010503_2_p10.tif", "Le_Temps_19010503_2_p9.tif", "Le_Temps_19010504_1_p0.tif", "target.tif"]
    first, second, unmatched = group_by_options(names, pattern="{title}_{date}_{edition}_p{page}")
    assert first[:2] == ("Le_Temps_1901-05-03_2", {"title": "Le Temps", "date": "1901-05-03", "edition": "2"})
    assert ([number for number, _ in first[2]], second[2][0][0], unmatched[:2]) == ([9, 10], 1, ("target", {}))


def test_untitled_issues_of_one_date_stay_separate():
    assert len(group_by_options(["x/1901/5/3/1.tif", "y/1901/5/3/1.tif"], pattern="{year}/{month}/{day}/*.tif")) == 2


@pytest.mark.parametrize(
    ("pattern", "message"), [("{tilte}", "Unknown field"), ("*.tif", "no field"), ("x{page}", "No scan's path")]
)
def test_invalid_pattern_is_rejected(pattern, message):
    with pytest.raises(UsageError, match=message):
        group_by_options(NAMES, pattern=pattern)


@pytest.mark.parametrize(
    "data",
    [
        CSV_TEXT,
        "\ufeffsep=;\r\n" + CSV_TEXT.replace(",", ";").replace("\n", ";;\r\n;;;\r\n"),
        CSV_TEXT.replace(",", "\t").encode("utf-16"),
        "Scans of 1901,,,\n\n" + CSV_TEXT.replace("file,", " File name ,").replace("page", "Page No."),
        CSV_TEXT.replace("1901-05-23", "23/05/1901").replace("1901-06-03", "3/6/1901"),
        CSV_TEXT.replace("1901-05-23", "5/23/1901 0:00").replace("1901-06-03", "6/3/1901"),
        CSV_TEXT.replace("1901-05-23", '"May 23, 1901"').replace("1901-06-03", "03-Jun-1901").replace(",1\n", ",1.0\n"),
        CSV_TEXT.replace("Մշակ", "\xa0Մշակ ", 1),
        CSV_TEXT.replace("000", "reel\\000").replace(".tif", ""),
    ],
)
def test_csv_variants_give_the_same_issues(tmp_path, data):
    assert sorted(group_by_csv(tmp_path, data), reverse=True) == EXPECTED_ISSUES


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CSV_TEXT + "0009.tif,T,1901-01-01,1\n", "m.csv: row 5: there is no scan 0009.tif"),
        (CSV_TEXT + ",T,1901-01-01,1\n", "row 5: it names no scan"),
        (CSV_TEXT + "0001.tif,T,1901-01-01,1\n", "row 5: an earlier row gives other metadata"),
        (CSV_TEXT.replace(",2\n", ",1\n"), "both page 1 of one issue"),
        (CSV_TEXT.replace(",2\n", ",ii\n"), "row 3: the page 'ii'"),
        (CSV_TEXT.replace("06-03", "02-30"), "row 4: '1901-02-30' is not a date"),
        (CSV_TEXT.replace("1901-06-03", "3/6/01"), "four-digit year"),
        (CSV_TEXT.replace("=1+1", "One, Two"), "row 4 has more cells"),
        ("name,title\n", "no header row"),
        ("file,title\n0001.tif,Débats".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_invalid_csv_is_rejected(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        group_by_csv(tmp_path, data)


def test_ambiguous_date_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"row 2: .* set --date-format"):
        group_by_csv(tmp_path, "file,date\nreel,03/05/1901")
    assert group_by_csv(tmp_path, "file,date\nreel,03/05/1901", date_format="%m/%d/%Y")[0][1] == {"date": "1901-03-05"}


def test_ambiguous_file_name_is_rejected(tmp_path):
    with pytest.raises(InputError, match="any of 2 scans"):
        group_by_csv(tmp_path, "file,title\n1.tif,T", ["x/1.tif", "y/1.tif"])


def test_csv_and_pattern_for_scans_match_their_layout_files(tmp_path):
    names = [name.replace(".tif", ".page.xml") for name in NAMES]
    assert sorted((group[1] for group in group_by_csv(tmp_path, CSV_TEXT, names)), key=str) == [
        EXPECTED_ISSUES[1][1],
        EXPECTED_ISSUES[0][1],
    ]
    with pytest.raises(InputError, match="no scan 0002"):
        group_by_csv(tmp_path, CSV_TEXT, [name.replace(".tif", ".jpg") for name in NAMES])
    [(_, metadata, _)] = group_by_options(["E\u0301te\u0301_19010503.alto.xml"], pattern="{title}_{date}")
    assert metadata == {"title": "Été", "date": "1901-05-03"}


def test_python_reads_issues_separately_or_merged(tmp_path):
    scans = make_scans(tmp_path / "scans", "T/1901-05-03/1.png", "T/1901-05-04/1.png")
    assert [issue.metadata["date"] for issue in broadsheet.read_issues(scans, jobs=1)] == ["1901-05-03", "1901-05-04"]
    merged_issue = broadsheet.read(scans, jobs=1)
    assert (len({article.id for article in merged_issue.articles}), merged_issue.metadata) == (2, {"title": "T"})
    assert len(broadsheet.save(merged_issue, tmp_path / "out", "md")) == 2
