"""3D films to stereo pairs with pseudo disparity."""

from mutoscope.data.films.layouts import Layout
from mutoscope.data.films.pairs import SECONDS_APART, FilmPairs, open_films
from mutoscope.data.films.report import FilmReport, FilmsReport

__all__ = ["SECONDS_APART", "FilmPairs", "FilmReport", "FilmsReport", "Layout", "open_films"]
