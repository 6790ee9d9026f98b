"""The `report` section of a study file."""

from pydantic import Field, field_validator

from crashlake.lake.settings import JobSettings, Name, Texts


class ReportSettings(JobSettings):
    """One HTML file about every job that the warehouse has results of."""

    name: Name | None = None
    """Report only on the data and the jobs of this name, in `NAME_report.html`."""
    path: str | None = None
    """The file to write, or a cloud address. By default `report.html` in the warehouse's folder, or
    in the working folder if the warehouse is not a local one."""
    title: str = ""
    """The heading. By default the study's title."""
    top_sites: int = Field(25, ge=1, le=500)
    """Sites to list and map, in each ranking."""
    routes: Texts = Field((), max_length=20)
    """Routes to draw strip charts of. By default the route of the worst site."""
    top_carriers: int = Field(2000, ge=1, le=10_000)
    """The most carriers to list."""

    @field_validator("path")
    @classmethod
    def _is_a_page(cls, path: str | None) -> str | None:
        if path is not None and not path.lower().endswith((".html", ".htm")):
            raise ValueError("the report is a web page, so its name must end in .html")
        return path
