"""Random housekeeping, with runs that are killed, never loses, doubles or misplaces a page or a correction."""

import os
import shutil
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from random import Random
from unittest.mock import patch

import numpy as np
import pytest
from archive_helpers import copy_like_tar, correct_page, load_pages, read_archive, render_page, write_scans
from cli_helpers import get_status, list_visible_files, run_cli_in_process

import broadsheet
from broadsheet.imaging.identification import compute_scan_identity

SEED_COUNT = int(os.environ.get("BROADSHEET_TEST_SEEDS", "6"))
STEP_COUNT = 20
MAX_PAGES = 9
MAX_WRITES_BEFORE_KILL = 30


class Killed(BaseException):
    pass


@contextmanager
def kill_after(change_count):
    """End the block after this many files are renamed or deleted. From then on, nothing can change a file."""
    changes = count()

    def guard(function):
        def call(*arguments, **options):
            if next(changes) >= change_count:
                raise Killed
            return function(*arguments, **options)

        return call

    with suppress(Killed), patch("os.replace", guard(os.replace)), patch("os.unlink", guard(os.unlink)):
        yield


@dataclass
class Archive:
    """`seeds` has the content of each scan, by its path in `scans`."""

    rng: Random
    root: Path
    seeds: dict[str, int] = field(default_factory=dict)
    corrected_seeds: set[int] = field(default_factory=set)
    deleted_seeds: list[int] = field(default_factory=list)
    serial: count = field(default_factory=lambda: count(1))

    @property
    def scans(self):
        return self.root / "scans"

    @property
    def output(self):
        return self.root / "out"

    def choose_scan(self):
        return self.rng.choice(sorted(self.seeds))

    def move_scan(self, old_name, new_name):
        (self.scans / new_name).parent.mkdir(parents=True, exist_ok=True)
        (self.scans / old_name).rename(self.scans / new_name)
        self.seeds[new_name] = self.seeds.pop(old_name)

    def add_scan(self, name, seed=None):
        self.seeds[name] = seed or next(self.serial)
        write_scans(self.scans, {name: self.seeds[name]})

    def make_name(self, directory):
        return f"{directory}/x{next(self.serial)}.tif"

    def renumber(self, directory, names):
        """Name the files p1, p2 and so on. None in `names` stands for a new page."""
        temporary_names = [name and f"{name}.old" for name in names]
        for name in filter(None, names):
            self.move_scan(name, f"{name}.old")
        for number, name in enumerate(temporary_names, 1):
            if name:
                self.move_scan(name, f"{directory}/p{number}{Path(name).suffixes[0]}")
            else:
                self.add_scan(f"{directory}/p{number}.tif")

    def list_directory(self, directory):
        return sorted(name for name in self.seeds if name.startswith(f"{directory}/"))

    def choose_directory(self):
        return self.choose_scan().partition("/")[0]

    def insert_page(self):
        directory = self.choose_directory()
        names = self.list_directory(directory)
        if len(self.seeds) < MAX_PAGES:
            names.insert(self.rng.randint(0, len(names)), None)
        self.renumber(directory, names)

    def shuffle_pages(self):
        names = self.list_directory(directory := self.choose_directory())
        self.renumber(directory, self.rng.sample(names, len(names)))

    def delete_page(self):
        if len(self.seeds) > 2:
            name = self.choose_scan()
            (self.scans / name).unlink()
            self.deleted_seeds.append(self.seeds.pop(name))

    def restore_page(self):
        if self.deleted_seeds:
            self.add_scan(self.make_name(self.choose_directory()), self.deleted_seeds.pop())

    def move_page(self):
        name = self.choose_scan()
        self.move_scan(name, str(Path(self.make_name(self.choose_directory())).with_suffix(Path(name).suffix)))

    def convert_page(self):
        name = self.choose_scan()
        (self.scans / name).unlink()
        self.add_scan(str(Path(name).with_suffix(".png" if name.endswith(".tif") else ".tif")), self.seeds.pop(name))

    def rename_directory(self):
        directory, new_directory = self.choose_directory(), f"d{next(self.serial)}"
        (self.scans / directory).rename(self.scans / new_directory)
        for name in self.list_directory(directory):
            self.seeds[name.replace(directory, new_directory, 1)] = self.seeds.pop(name)

    def transfer_archive(self):
        new_root = self.root.with_name(f"root{next(self.serial)}")
        self.rng.choice([Path.rename, shutil.copytree, copy_like_tar])(self.root, new_root)
        self.root = new_root

    def regroup_pages(self):
        rows = [f"{name},Post,190{self.rng.randrange(3)}-01-01" for name in self.seeds]
        (self.root / "m.csv").write_text("\n".join(["file,title,date", *rows]))
        options = self.rng.choice([("--metadata", self.root / "m.csv"), ("--forget-metadata",)])
        with kill_after(self.rng.randrange(2 * MAX_WRITES_BEFORE_KILL)):
            read_archive(self.scans, self.output, "-f", "txt", *options)

    def kill_run(self):
        with kill_after(self.rng.randrange(MAX_WRITES_BEFORE_KILL)):
            read_archive(self.scans, self.output, "-f", "txt,jsonl")

    def correct_any_page(self):
        name, page = self.rng.choice(sorted(load_pages(self.output).items()))
        seed = self.seeds[Path(page.source.path).relative_to(self.scans).as_posix()]
        correct_page(self.output, name, f"#{seed}#")
        self.corrected_seeds.add(seed)

    def read_and_check(self):
        result = read_archive(self.scans, self.output, "-f", "txt,jsonl")
        assert result.exit_code == 0, result.stderr
        status = get_status(self.output)
        if status["missing"]:
            assert run_cli_in_process("drop", self.output, "--missing").exit_code == 0
        pages = load_pages(self.output)
        paths = [Path(page.source.path).relative_to(self.scans).as_posix() for page in pages.values()]
        assert sorted(paths) == sorted(self.seeds)
        for path, (name, page) in zip(paths, pages.items(), strict=True):
            seed = self.seeds[path]
            assert page.identity == compute_scan_identity(np.asarray(render_page(seed)))
            assert {int(mark) for mark in page.text.split("#")[1::2]} == {seed} & self.corrected_seeds
            assert (self.output / f"{name}.txt").read_text() == f"{page.text}\n"
            assert "~" not in name
        unused_names = [entry["name"] for entry in get_status(self.output)["corrections"]]
        unused_seeds = {int((self.output / name).read_text().split("#")[1]) for name in unused_names}
        assert unused_seeds == self.corrected_seeds - set(self.seeds.values())
        issue_names = [issue.pages[0].source.issue for issue in broadsheet.load_issues(self.output)]
        expected_files = [*(f"{name}.txt" for name in pages), *(f"{name}.jsonl" for name in issue_names)]
        assert [name for name in list_visible_files(self.output) if ".corrections" not in name] == sorted(
            expected_files
        )


CHANGES = [
    Archive.insert_page,
    Archive.shuffle_pages,
    Archive.delete_page,
    Archive.restore_page,
    Archive.move_page,
    Archive.convert_page,
    Archive.rename_directory,
    Archive.transfer_archive,
    Archive.regroup_pages,
]


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_every_page_appears_once_and_every_correction_is_placed_or_reported(tmp_path, seed):
    archive = Archive(Random(seed), tmp_path / "root")
    for name in "a/p1.tif", "a/p2.tif", "a/p3.png", "b/p1.tif", "b/p2.png":
        archive.add_scan(name)
    archive.read_and_check()
    for _ in range(STEP_COUNT):
        if archive.rng.random() < 0.4:
            archive.correct_any_page()
        for change in archive.rng.choices(CHANGES, k=archive.rng.randint(1, 3)):
            change(archive)
            if archive.rng.random() < 0.3:
                archive.kill_run()
        archive.read_and_check()
