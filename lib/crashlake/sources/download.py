"""Fetch NHTSA's and FMCSA's public files. A file appears under its name only once it is whole."""

import zipfile
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path

import pooch
import requests
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from crashlake.lake.errors import CrashlakeError, unknown_name, without_secrets
from crashlake.sources.files import SourceFile, refuse_non_data

_NHTSA, _FMCSA = "https://static.nhtsa.gov", "https://data.transportation.gov"
_YEARLY = {
    "crss": (2016, "/nhtsa/downloads/CRSS/{year}/CRSS{year}CSV.zip"),
    "fars": (2011, "/nhtsa/downloads/FARS/{year}/National/FARS{year}NationalCSV.zip"),
}
_FMCSA_IDS = {
    "sms": {"Inspection": "rbkj-cgst", "Violation": "8mt8-2mdr", "Crash": "4wxs-vbns", "Census": "kjg3-diqy"},
    "sms-output": {"SMS_AB_PassProperty": "4y6x-dmck", "SMS_C_PassProperty": "h9zy-gjn8"},
    "mcmis": {
        "Inspection_File": "fx4q-ay7w",
        "Violations": "876r-jsdb",
        "Crash": "aayw-vxb3",
        "Census": "az4n-8mr2",
    },
}
_ATTEMPTS = 4
_TIMEOUT_S = 120


def download(dataset: str, years: Sequence[int], data: Path, mirror: str | None = None) -> Iterator[Path]:
    """Each file of the data set as it arrives in `data/dataset`. One that is already there is not fetched again."""
    for name, address in _addresses(dataset, years, mirror and mirror.rstrip("/")).items():
        retrying = Retrying(
            retry=retry_if_exception(_is_transient),
            stop=stop_after_attempt(_ATTEMPTS),
            wait=wait_exponential(),
            reraise=True,
        )
        pooch.get_logger().setLevel("WARNING")
        try:
            # pooch downloads to a temporary name, and renames only if the downloader returns.
            yield Path(
                retrying(
                    pooch.retrieve, address, None, name, data / dataset, downloader=partial(_fetch, name)
                )
            )
        except requests.RequestException as error:
            cause = (
                f"status {error.response.status_code}"
                if error.response is not None
                else "the connection failed"
            )
            raise CrashlakeError(
                without_secrets(f"Could not download {name} from {address}: {cause}.")
            ) from None


def _addresses(dataset: str, years: Sequence[int], mirror: str | None) -> dict[str, str]:
    if dataset in _YEARLY:
        first, path = _YEARLY[dataset]
        if not years or not all(first <= year <= date.today().year for year in years):
            raise CrashlakeError(f"Name the years of {dataset} that you want, from {first} on.")
        paths = [path.format(year=year) for year in years]
        return {path.rpartition("/")[2]: (mirror or _NHTSA) + path for path in paths}
    if dataset not in _FMCSA_IDS:
        raise unknown_name("data set", dataset, [*_YEARLY, *_FMCSA_IDS], "download")
    if years:
        raise CrashlakeError(f"FMCSA serves only the current {dataset} files, so name no year.")
    # The date in the name tells `ingest` which of two downloads is newer.
    return {
        f"{name}_{date.today()}.csv": f"{mirror or _FMCSA}/api/views/{view}/rows.csv?accessType=DOWNLOAD"
        for name, view in _FMCSA_IDS[dataset].items()
    }


class _CutOffError(CrashlakeError):
    pass


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return (
            error.response.status_code >= 500
            or error.response.status_code == requests.codes.too_many_requests
        )
    return isinstance(error, requests.RequestException | _CutOffError)


def _fetch(name: str, address: str, temporary: str, _: object) -> None:
    pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 20, timeout=_TIMEOUT_S)(address, temporary, None)
    with Path(temporary).open("rb") as file:
        refuse_non_data(SourceFile(address, f"The download of {name}", 0, 0.0), file.read(1024))
        # FMCSA streams without a length, so a broken stream shows only as an unfinished last line.
        file.seek(-1, 2)
        is_whole = zipfile.is_zipfile(temporary) if name.endswith(".zip") else file.read() == b"\n"
    if not is_whole:
        raise _CutOffError(f"The download of {name} was cut off {_ATTEMPTS} times. Try again later.")
