import numpy as np
import pandas as pd
import pytest

from rgcv_framework import InputError


@pytest.fixture
def instants(read):
    def instants(cells, **reading):
        return read("when;y\n" + "".join(f"{cell};1\n" for cell in cells), **reading).positions(0)

    return instants


@pytest.mark.parametrize(
    ("format", "reading"),
    [("%d-%b-%y", {}), ("%d.%m.%y", {}), ("%m/%d/%y", {"date_order": "mdy"}), ("%b-%y", {})],
)
@pytest.mark.parametrize(("first", "last"), [(1960, 2020), (1890, 2020), (1950, 1966), (2001, 2003)])
@pytest.mark.parametrize("step", [1, -1])
def test_two_digit_years_in_order(instants, format, reading, first, last, step):
    expected = pd.date_range(f"{first}-01-01", f"{last}-01-01", freq="2MS")[::step]
    np.testing.assert_array_equal(instants(expected.strftime(format), **reading), expected.to_numpy())


def test_two_digit_years_in_no_order(instants):
    expected = pd.to_datetime(
        [f"{year}-01-01" for year in np.random.default_rng(0).permutation(range(1960, 2021))]
    )
    np.testing.assert_array_equal(instants(expected.strftime("%d-%b-%y")), expected.to_numpy())


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 12:00 GMT+1",
        "2024-01-31 12:00 UTC+01:00",
        "2024-01-31 12:00:00 CET",
        "31 Jan 2024 6:00 AM EST",
        "2024-01-31T16:30:00+0530",
        "Wed, 31 Jan 2024 08:00:00 -0300",
        "Wed Jan 31 2024 12:00:00 GMT+0100 (Central European Standard Time)",
        "31JAN2024 11:00",
        "20240131T110000Z",
    ],
)
def test_zones(instants, cell):
    assert instants([cell]) == np.datetime64("2024-01-31T11:00")


@pytest.mark.parametrize("zone", ["Europe/Zurich", "Europe/London", "America/Chicago"])
def test_the_hour_that_autumn_repeats(instants, zone):
    expected = pd.date_range("2024-10-26", "2024-11-04", freq="h", tz="UTC")
    cells = expected.tz_convert(zone).strftime("%Y-%m-%d %H:%M %Z")
    np.testing.assert_array_equal(instants(cells), expected.tz_localize(None).to_numpy())


def test_clock_times(instants):
    assert instants(["12:00 GMT+1", "1:30 PM GMT+1", "14:00:01.5 GMT+1"]).tolist() == [39600, 45000, 46801.5]


def test_nanoseconds_and_the_end_of_the_day(instants):
    found = instants(["2024-01-31 23:59:59.999999999", "2024-01-31 24:00"])
    assert np.diff(found) == np.timedelta64(1, "ns")


def test_a_lone_zone_of_several_meanings_is_named(read):
    table = read("when,y\n2024-01-31 12:00 IST,1\n")
    assert table.positions(0) == np.datetime64("2024-01-31T12:00")
    assert "zone IST" in table.notes[0]


@pytest.mark.parametrize(
    ("cells", "doubt"),
    [
        (["Jan-30", "Jan-31", "Feb-01", "Feb-02"], "line 2.*month of a year or a day"),
        (["1-Jan-45", "1-Jan-25", "1-Jan-50", "1-Jan-30"], "line 2.*1945 or 2045"),
        (["2024-01-31 12:00 CET", "2024-01-31 13:00 IST"], "line 3.*several meanings"),
        (["2024-01-31 12:00 CET", "2024-01-31 13:00"], "line 3.*no zone"),
        (["2024-01-31 12:00", "2024-01-31 12:61"], "line 3.*not a valid time"),
    ],
)
def test_doubt_is_named(instants, cells, doubt):
    with pytest.raises(InputError, match=doubt):
        instants(cells)
