"""Write the compose deployment's secrets under a folder, one subfolder for each service that needs any.

A secret that exists is kept, so this runs at every start. To change one, delete its file and start again.
"""

import os
import secrets
import sys
from pathlib import Path


def write(path: Path, text: str) -> None:
    """Whole or not at all. Any user may read it: each folder is a volume that only its own service mounts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    with draft.open("w") as file:
        file.write(text + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.chmod(0o644)
    draft.replace(path)


def secret(path: Path) -> str:
    if not (path.exists() and path.read_text().strip()):
        write(path, secrets.token_hex(24))
        print(f"made {path}")
    return path.read_text().strip()


def main(root: Path) -> None:
    password = secret(root / "redis/password")
    write(root / "redis/password.conf", f"requirepass {password}")
    write(root / "oddlink/redis-url", f"redis://:{password}@redis:6379")
    write(root / "prometheus/read-token", secret(root / "oddlink/read-token"))
    for name in ("oddlink/admin-token", "oddlink/ingest-token", "grafana/admin-password", "grafana/secret-key"):
        secret(root / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
