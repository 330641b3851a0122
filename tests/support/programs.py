"""Programs that only the deployment tests need, installed on first use and without root."""

import os
import re
import shutil
import subprocess

from runwake.local.install import CondaTools, Tools

HELM = CondaTools("helm", ("kubernetes-helm=4.2.0",))
COMPOSE = CondaTools("compose", ("docker-compose=5.5.1",))


def run(*arguments, check=True, **options):
    done = subprocess.run(
        list(map(str, arguments)), capture_output=True, text=True, timeout=240, **options
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


class DebianPackages(Tools):
    """Unpacked into the cache, with whatever libraries this machine lacks. Nothing is installed."""

    def _fetch(self, prefix):
        if not shutil.which("apt-get"):
            raise OSError(f"without apt-get, put {self.name} on PATH yourself")
        work = prefix / "apt"
        (work / "lists" / "partial").mkdir(parents=True)
        apt = ["apt-get", f"-oDir::State::Lists={work}/lists", f"-oDir::Cache={work}"]
        run(*apt, "update")
        plan = run(*apt, "--simulate", "--no-install-recommends", "install", *self.pins).stdout
        lacking = re.findall(r"^Inst (lib(?!js-)\S+)", plan, re.MULTILINE)
        run(*apt, "download", *self.pins, *lacking, cwd=work)
        for package in work.glob("*.deb"):
            run("dpkg-deb", "--extract", package, prefix)
        shutil.rmtree(work)


def libraries_in(prefix):
    """The environment in which a program finds the libraries that were unpacked with it."""
    folders = {str(library.parent) for library in prefix.glob("**/lib*.so*")}
    return {"LD_LIBRARY_PATH": ":".join(sorted(folders))}


def debian_program(name, package):
    """A program that conda-forge lacks, and the environment to run it in. One on PATH will do."""
    if found := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"):
        return found, {}
    prefix = DebianPackages(name, (package,)).install()
    return next(prefix.glob(f"usr/*bin/{name}")), libraries_in(prefix)
