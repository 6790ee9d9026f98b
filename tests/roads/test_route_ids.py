import pytest

from crashlake.roads.route_ids import cardinal_key, name_key, number_key, route_key

ROUTES = [
    ["087-CR-1036  -000", "087 CR-1036", "087-CR-1036&nbsp;&nbsp;-000", "87-cr-1036-0"],
    ["087-CR-1036  -010", "87_CR_1036_10"],
    ["018-US-0641X -000", "18 US641X"],
    ["015-I -0065  -000", "15-I-65"],
    ["10000", "10000.0", " 010000.00 "],
    ["1"],
    ["002", "2", "2.0"],
    ["002COBROWNE", "2cobrowne"],
    ["10.1"],
    ["10.01"],
    ["1-23"],
    ["12-3"],
    ["I-15+"],
    ["I-15-"],
    ["I-15", "i 015"],
]


def test_spellings_of_a_route_match_and_other_routes_do_not():
    keys = [{route_key(spelling) for spelling in spellings} for spellings in ROUTES]
    assert all(len(key) == 1 for key in keys)
    assert len(set.union(*keys)) == len(ROUTES)


@pytest.mark.parametrize(
    ("route", "suffixes", "cardinal"),
    [
        ("015-I -0065  -010", ("-000", "-010"), "015-I -0065  -000"),
        ("015-I -0065  -110", ("-000", "-010"), "015-I -0065  -110"),
        ("015-I -0010  -000", ("-000", "-010"), "015-I -0010  -000"),
        ("I-10", ("-000", "-010"), "I-10"),
        ("0015N", ("P", "N"), "15P"),
    ],
)
def test_finds_the_cardinal_side(route, suffixes, cardinal):
    assert cardinal_key(route, *suffixes) == route_key(cardinal)


def test_names_and_numbers_are_compared_without_their_trimmings():
    assert name_key("N. Main St") == name_key("MAIN") != name_key("MAIN CROSS ST")
    assert name_key("WEST ST") != name_key("EAST ST")
    assert name_key("WEST ST") != name_key("NORTH ST")
    assert number_key("I64 W") == number_key("087-I -0064  -010") != number_key("KY64")
    assert number_key("OWINGSVILLE") == ""
