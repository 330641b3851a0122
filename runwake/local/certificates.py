"""Short-lived certificates for servers on loopback."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from runwake.local.control_plane import KUBERNETES
from runwake.local.ports import LOOPBACK


@dataclass(frozen=True)
class Certificate:
    file: Path
    key: Path


def certificate(directory: Path, name: str, authority: Certificate | None = None) -> Certificate:
    """An authority's own certificate, or one that it issues for 127.0.0.1."""
    made = Certificate(directory / f"{name}.crt", directory / f"{name}.key")
    flags = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-days", "2"]
    flags += ["-subj", f"/CN={name}", "-out", str(made.file), "-keyout", str(made.key)]
    if authority:
        flags += ["-CA", str(authority.file), "-CAkey", str(authority.key)]
        flags += ["-addext", f"subjectAltName=IP:{LOOPBACK}"]
        flags += ["-addext", "basicConstraints=CA:FALSE"]
    command = [str(KUBERNETES.program("openssl")), "req", "-x509", *flags]
    subprocess.run(command, check=True, capture_output=True)
    return made
