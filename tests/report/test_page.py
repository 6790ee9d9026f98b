"""The page is whole, inert and usable."""

from datetime import datetime

import pytest
from bs4 import BeautifulSoup

from crashlake.report.page import render
from crashlake.report.sections import carriers, data, injury, what_if
from tests.report import made_up
from tests.report.made_up import HOSTILE


@pytest.fixture(scope="module")
def html():
    sections = [
        carriers.describe(made_up.carrier_irt(count=3000)),
        what_if.describe(made_up.what_if((HOSTILE, 12, 8, 16))),
        injury.describe(made_up.injury([[9, 1, 1, 1]] * 4)),
        data.describe(made_up.ingest((2020, 1000, 12, False))),
    ]
    return render(HOSTILE, sections, datetime(2024, 3, 1), is_simulated=True)


@pytest.fixture(scope="module")
def soup(html):
    return BeautifulSoup(html, "html.parser")


def test_text_from_the_data_stays_text(soup):
    assert soup.h1.text == soup.title.text == HOSTILE
    assert HOSTILE in soup.select_one("#section-2 .findings").text
    assert HOSTILE in [cell.text for cell in soup.select("#section-2 td")]
    assert HOSTILE in " ".join(soup.select_one("#section-2 svg").text.split())
    assert not soup.select("img, [onerror]") and len(soup.select("script")) == 1


def test_nothing_is_fetched_and_ids_are_unique(soup):
    links = [tag[name] for name in ("src", "href", "xlink:href") for tag in soup.find_all(attrs={name: True})]
    ids = [tag["id"] for tag in soup.select("[id]")]
    assert len(ids) == len(set(ids))
    assert {link[1:] for link in links if not link.startswith("data:")} <= set(ids)


def test_every_section_says_that_the_data_is_simulated(soup):
    assert all("Simulated data" in section.h2.text for section in soup.select("section"))
    real = render(
        "Real", [what_if.describe(made_up.what_if(("A", *[None] * 3)))], datetime.now(), is_simulated=False
    )
    assert "Simulated" not in real


def test_the_findings_come_first_and_no_gap_shows_as_nan(soup):
    leads = [section.select_one(".findings li").text for section in soup.select("section")]
    assert all(
        summary.text.startswith(lead) for summary, lead in zip(soup.select("header dd"), leads, strict=True)
    )
    assert not {"nan", "None", "<NA>"} & set(soup.main.get_text(" ").split())


@pytest.mark.slow
def test_sorting_searching_and_printing(html, visit, tmp_path):
    (tmp_path / "report.html").write_text(html, encoding="utf-8")
    page = visit(tmp_path / "report.html")
    listing = page.locator(".listing").first
    place = listing.locator("th").all_text_contents().index("Power units") + 1

    def units():
        return [
            int(text.replace(",", "") or -1)
            for text in listing.locator(f"td:nth-child({place})").all_text_contents()
        ]

    known = sorted(count for count in units() if count >= 0)
    blanks = [-1] * (1500 - len(known))
    for order in (known, known[::-1]):
        listing.locator("th button", has_text="Power units").click()
        assert blanks and units() == order + blanks

    listing.locator("input").fill("no such carrier")
    assert units() == [] and listing.locator("output").inner_text() == "0 of 1,500 rows"
    listing.locator("input").fill("ALCOHOL drugs")
    page.emulate_media(media="print")
    assert listing.locator("tbody tr:visible").count() == 100
    assert "the first 100 are printed" in listing.locator("output").inner_text()
