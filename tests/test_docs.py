import doctest
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_librarys_examples_run():
    failed, attempted = doctest.testfile(str(ROOT / "docs/library.md"), module_relative=False)
    assert attempted and not failed


def test_the_way_of_a_case_names_real_files_and_never_returns_to_a_folder():
    text = (ROOT / "docs/architecture.md").read_text()
    way = text.partition("## The way of a case")[2].partition("\n## ")[0]
    files = [ROOT / name for name in re.findall(r"`(\w+/[\w/]+\.\w+)`", way)]
    assert len(files) > 10 and [each for each in files if not each.is_file()] == []
    for depth in (1, 2):
        folders = [each.parent.relative_to(ROOT).parts[:depth] for each in files]
        assert folders == sorted(folders, key=folders.index)
