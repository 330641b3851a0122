"""Lints the page's JavaScript with Biome, which is unpacked into the cache on first use."""

import subprocess
import sys

from runwake.local.install import CondaTools

BIOME = CondaTools("biome", ("biome=2.4.10",))

if __name__ == "__main__":
    sys.exit(subprocess.call([BIOME.program("biome"), "lint", "--error-on-warnings"]))
