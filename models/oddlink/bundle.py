"""The bundle: a folder with a readable manifest, the weights, and the state at the end of the history.

The state holds the calibration, and a copy of the model, so that a store needs nothing but segments.
"""

import hashlib
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
import safetensors.numpy

from oddlink.compiled import Array
from oddlink.errors import BundleError
from oddlink.state.segment import FORMAT_VERSION, pack, unpack
from oddlink.state.state import State

_MANIFEST = "manifest.json"
_WEIGHTS = "weights.safetensors"
_STATE = "state.msgpack"
_MODEL = "model"


class Model(msgspec.Struct, kw_only=True):
    """What training fitted."""

    kind: Literal["graph", "series"]
    detector: str
    settings: dict[str, Any]
    """All that the scorer of this kind needs besides the weights, as JSON."""
    weights: bytes
    """In safetensors' format."""

    @classmethod
    def of(
        cls, kind: Literal["graph", "series"], detector: str, settings: dict[str, Any], weights: dict[str, Array]
    ) -> Self:
        as_json = msgspec.json.decode(msgspec.json.encode(settings, order="sorted"))
        return cls(kind=kind, detector=detector, settings=as_json, weights=safetensors.numpy.save(weights))

    @classmethod
    def in_state(cls, state: State) -> "Model":
        return state.ledger(_MODEL, Model)[_MODEL]

    def put_in(self, state: State) -> None:
        state.ledger(_MODEL, Model).put(_MODEL, self, state.position)

    def arrays(self) -> dict[str, Array]:
        return safetensors.numpy.load(self.weights)

    @property
    def name(self) -> str:
        """The detector and a hash of the rest, as replies and alerts name the model."""
        return f"{self.detector}-{_sha256(msgspec.json.encode(self.settings, order='sorted') + self.weights)[:10]}"


class _Version(msgspec.Struct):
    format_version: int


class _Manifest(_Version):
    kind: Literal["graph", "series"]
    detector: str
    model: str
    training: dict[str, Any]
    settings: dict[str, Any]
    sha256: dict[str, str]


@dataclass(frozen=True)
class Bundle:
    model: Model
    training: dict[str, Any]
    """What the history held and how fitting went, for people to read."""
    segments: list[bytes]
    """A packed snapshot of the state."""

    @classmethod
    def of(cls, state: State, training: dict[str, Any]) -> Self:
        return cls(Model.in_state(state), training, [pack(segment) for segment in state.segments()])

    def state(self) -> State:
        """A fresh working copy."""
        return State(map(unpack, self.segments))

    def files(self) -> dict[str, bytes]:
        """The bundle's files by name."""
        model = self.model
        files = {_WEIGHTS: model.weights, _STATE: msgspec.msgpack.encode(self.segments)}
        hashes = {name: _sha256(content) for name, content in files.items()}
        manifest = _Manifest(
            FORMAT_VERSION, model.kind, model.detector, model.name, self.training, model.settings, hashes
        )
        return {_MANIFEST: msgspec.json.format(msgspec.json.encode(manifest)) + b"\n", **files}

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        if missing := [name for name in (_MANIFEST, _WEIGHTS, _STATE) if name not in files]:
            raise BundleError(f"not a bundle: it has no {missing[0]}")
        try:
            version = msgspec.json.decode(files[_MANIFEST], type=_Version).format_version
            if version != FORMAT_VERSION:
                raise BundleError(f"the bundle has format version {version}, and this oddlink reads {FORMAT_VERSION}")
            manifest = msgspec.json.decode(files[_MANIFEST], type=_Manifest)
        except msgspec.DecodeError as error:
            raise BundleError(f"the bundle's {_MANIFEST} is damaged: {error}") from error
        for name in (_WEIGHTS, _STATE):
            if _sha256(files[name]) != manifest.sha256.get(name):
                raise BundleError(f"the bundle's {name} is damaged: its hash is not the one in {_MANIFEST}")
        model = Model(
            kind=manifest.kind, detector=manifest.detector, settings=manifest.settings, weights=files[_WEIGHTS]
        )
        if model.name != manifest.model:
            raise BundleError(f"the bundle's {_MANIFEST} is damaged: its settings are not those it was trained with")
        return cls(model, manifest.training, msgspec.msgpack.decode(files[_STATE], type=list[bytes]))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        folder = Path(folder)
        if not folder.is_dir():
            raise BundleError(f"{folder}: no such bundle; a bundle is the folder that `oddlink train --out` writes")
        paths = [folder / name for name in (_MANIFEST, _WEIGHTS, _STATE)]
        try:
            return cls.from_files({path.name: path.read_bytes() for path in paths if path.exists()})
        except BundleError as error:
            raise BundleError(f"{folder}: {error}") from error
        except PermissionError as error:
            advice = "only its owner may read a bundle: give it to this user with chown"
            raise BundleError(f"{error.filename} cannot be read; {advice}") from error

    def save(self, folder: str | Path) -> None:
        """Write the folder. A bundle that is there is replaced only once the new files are whole.

        Only their owner may read the files, since they name every account and host.
        """
        folder = Path(folder)
        check_destination(folder)
        folder.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=".writing-", dir=folder))
        try:
            for name, content in self.files().items():
                (staging / name).write_bytes(content)
                (staging / name).chmod(0o600)
            for name in (_STATE, _WEIGHTS, _MANIFEST):
                (staging / name).replace(folder / name)
        finally:
            shutil.rmtree(staging)


def check_destination(folder: Path) -> None:
    """Refuse to write a bundle over anything but a bundle or an empty folder."""
    # Other programs keep a `weights.safetensors` too.
    is_bundle = (folder / _WEIGHTS).exists() and (folder / _STATE).exists()
    if folder.exists() and not (folder.is_dir() and (is_bundle or not any(folder.iterdir()))):
        raise BundleError(f"{folder} exists and is not a bundle: choose another place")


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
