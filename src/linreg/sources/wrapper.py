"""The base of a source that passes on the rows of another."""

from dataclasses import dataclass, replace
from typing import Self

from linreg.sources.block import Schema, Source


@dataclass(frozen=True)
class Wrapper:
    source: Source

    @property
    def schema(self) -> Schema:
        return self.source.schema

    @property
    def rereadable(self) -> bool:
        return self.source.rereadable

    def numbered(self) -> Self:
        return replace(self, source=self.source.numbered())
