"""Pinned programs are installed once, whole or not at all, however many processes ask at once."""

import fcntl
import hashlib
import os
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from runwake.local.blocking import run_blocking
from runwake.local.files import own_directory, user_directory
from runwake_runtime.errors import UserError

_progress = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def cache_directory() -> Path:
    if chosen := os.environ.get("RUNWAKE_CACHE_DIR"):
        return Path(chosen)
    if os.geteuid() == 0:
        # Under root PostgreSQL runs as nobody, who cannot enter root's home.
        return Path("/var/cache/runwake")
    return user_directory("XDG_CACHE_HOME", ".cache")


@dataclass(frozen=True)
class Tools(ABC):
    """Packages that share a directory in the cache. Other pins get another directory."""

    name: str
    pins: tuple[str, ...]

    def install(self) -> Path:
        """Return the directory that holds the packages, fetching them the first time."""
        digest = hashlib.sha256(" ".join(self.pins).encode()).hexdigest()[:10]
        with _readable_by_all():
            prefix = own_directory(cache_directory(), 0o755) / f"{self.name}-{digest}"
            complete = prefix / ".complete"
            if not complete.exists():
                with self._turn(prefix):
                    if not complete.exists():
                        self._install_afresh(prefix)
                        complete.touch()
        return prefix

    @abstractmethod
    def _fetch(self, prefix: Path) -> None: ...

    @contextmanager
    def _turn(self, prefix: Path) -> Iterator[None]:
        with prefix.with_name(f"{prefix.name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                _progress.print(f"Waiting for another process that is installing {self.name}")
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _install_afresh(self, prefix: Path) -> None:
        # Binaries have their prefix written into them, so it cannot be built aside and renamed.
        shutil.rmtree(prefix, ignore_errors=True)
        _progress.print(f"Installing {self.name} ({', '.join(self.pins)}) in {prefix}")
        began = time.monotonic()
        try:
            self._fetch(prefix)
        except Exception as error:  # Neither resolver's errors have a common base.
            cause = " ".join(str(error).split())
            raise UserError(f"could not install {self.name}: {cause}") from error
        _progress.print(f"Installed {self.name} in {time.monotonic() - began:.0f} s")


class CondaTools(Tools):
    """Programs from conda-forge: `CondaTools("helm", ("kubernetes-helm=3",)).program("helm")`."""

    def program(self, name: str) -> Path:
        return self.install() / "bin" / name

    def _fetch(self, prefix: Path) -> None:
        import rattler

        async def solve_and_install() -> None:
            records = await rattler.solve(
                ["conda-forge"],
                self.pins,
                gateway=rattler.Gateway(cache_dir=prefix.parent / "index", show_progress=True),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(records, prefix, cache_dir=prefix.parent / "packages")

        run_blocking(solve_and_install())


class MavenJars(Tools):
    """Maven artifacts, with all that they depend on."""

    def class_path(self) -> str:
        return str(self.install() / "lib" / "*")

    def _fetch(self, prefix: Path) -> None:
        from jgo.env import EnvironmentBuilder
        from jgo.maven import MavenContext

        downloads = prefix / "downloads"
        builder = EnvironmentBuilder(
            context=MavenContext(repo_cache=downloads / "repository"), cache_dir=downloads
        )
        with _progress.status(f"Downloading {self.name}"):
            jars = builder.from_endpoint("+".join(self.pins)).all_jars
        (prefix / "lib").mkdir()
        for jar in jars:
            shutil.copyfile(jar, prefix / "lib" / jar.name)
        shutil.rmtree(downloads)


@contextmanager
def _readable_by_all() -> Iterator[None]:
    before = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(before)
