"""A bundle as one tar file, which is how it travels to and from the service."""

import io
import tarfile
import zlib
from pathlib import PurePosixPath

from oddlink.bundle import Bundle
from oddlink.errors import BundleError


def pack_bundle(bundle: Bundle) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in bundle.files().items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o600
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def unpack_bundle(packed: bytes) -> Bundle:
    """The files may lie in a folder. Nothing is written to disk, so their paths do not matter."""
    files = {}
    try:
        with tarfile.open(fileobj=io.BytesIO(packed), mode="r:") as archive:
            for member in archive:
                if member.isreg() and not member.issparse():
                    name = PurePosixPath(member.name).name
                    if name in files:
                        raise BundleError(f"the archive holds {name[:80]!r} twice: send one bundle")
                    files[name] = packed[member.offset_data : member.offset_data + member.size]
    except (tarfile.TarError, ValueError, zlib.error) as error:
        raise BundleError(f"the body is not a bundle's folder as a tar file: {error}") from error
    return Bundle.from_files(files)
