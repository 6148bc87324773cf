"""All the graphs and sets of series that this process serves."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

from oddlink.bundle import Bundle
from oddlink.errors import BundleError, NotFoundError
from oddlink_service.names import check_graph_name
from oddlink_service.replica.follower import Follower, load_copy
from oddlink_service.replica.kinds import KINDS, KindName, Scorer, check_bundle, scorer_class
from oddlink_service.replica.layers import create, stored_bundle
from oddlink_service.replica.replica import Replica
from oddlink_service.store.contract import Store
from oddlink_service.store.errors import (
    ConflictError,
    GraphGoneError,
    ShuttingDownError,
    StoreDownError,
    StoreError,
    StoreLoadingError,
    TooManyGraphsError,
)

_CHECK_SECONDS = 1.0
_PATIENCE_SECONDS = 10.0
"""At the start, for a store that was started at the same time."""

_log = logging.getLogger("oddlink.replica")


def _cold_graph() -> Scorer:
    return scorer_class("graph").cold()


class Replicas:
    def __init__(
        self,
        store: Store,
        *,
        make_cold: Callable[[], Scorer] = _cold_graph,
        max_graphs: int = 64,
        max_queued_rows: int = 200_000,
        checkpoint_seconds: float = 5.0,
        only: Collection[str] = (),
    ) -> None:
        """`only`, if given, names the graphs that this process serves, of all that are in the store."""
        self.store = store
        self._make_cold, self._max_graphs, self._only = make_cold, max_graphs, frozenset(only)
        self._max_queued_rows, self._checkpoint_seconds = max_queued_rows, checkpoint_seconds
        self._replicas: dict[str, Replica] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._watcher: asyncio.Task[None] | None = None
        self._stopping = False
        self._trouble: str | None = None

    @property
    def ready(self) -> bool:
        return self._watcher is not None and not self._stopping and self._trouble is None

    @property
    def loaded(self) -> dict[str, Replica]:
        return {name: replica for name, replica in self._replicas.items() if not replica.closed}

    async def start(self, bundles: Mapping[str, Bundle] = {}) -> None:
        """Seed the graphs that the store lacks, and load all that it has."""
        try:
            await self._wait_for_store()
            for name, bundle in bundles.items():
                if not await self.seed(name, bundle):
                    await self._compare(await self.get(name), bundle)
            for name in await self.names():
                try:
                    await self.get(name)
                except NotFoundError:
                    continue
                except StoreDownError:
                    raise
                except StoreError as error:
                    _log.error("%s. It is left as it is, and answers 503 until it is restored or deleted", error)
            if "graph" not in {replica.kind for replica in self.loaded.values()} and not bundles:
                await asyncio.to_thread(lambda: self._make_cold().warm_up())
        except BaseException:
            await self.stop()
            raise
        self._trouble = None
        self._watcher = asyncio.create_task(self._watch())

    async def stop(self) -> None:
        """Answer all that is waiting, write checkpoints, and close the store."""
        self._stopping = True
        await asyncio.gather(*(replica.stop() for replica in self._replicas.values()))
        if self._watcher:
            self._watcher.cancel()
            await asyncio.wait([self._watcher])
        await self.store.close()

    async def names(self) -> list[str]:
        return [name for name in await self.store.names() if not self._only or name in self._only]

    async def get(self, name: str, kind: KindName | None = None) -> Replica:
        replica = self._replicas.get(name)
        if replica is None or replica.closed:
            async with self._locked(name):
                replica = await self._load(name)
        if kind is not None and replica.kind != kind:
            raise NotFoundError(f"{name} is a {KINDS[replica.kind].noun}, not a {KINDS[kind].noun}")
        return replica

    async def get_or_create(self, name: str) -> Replica:
        """A graph, made without a bundle if there is none of that name."""
        replica = self._replicas.get(name)
        if replica is None or replica.closed:
            async with self._locked(name):
                try:
                    replica = await self._load(name)
                except NotFoundError:
                    bundle = await asyncio.to_thread(lambda: Bundle.of(self._make_cold().state, {}))
                    if await self._create(name, bundle):
                        _log.warning("graph %s is new, and has no bundle: its results are flagged `warming`", name)
                    replica = await self._load(name)
        if replica.kind != "graph":
            raise ConflictError(f"{name} is a {KINDS[replica.kind].noun}, not a graph")
        return replica

    async def seed(self, name: str, bundle: Bundle) -> bool:
        """Begin a graph or a set of series from a bundle. Returns False, and changes nothing, if the store has it."""
        async with self._locked(name):
            with suppress(GraphGoneError):
                await self.store.checkpoint(name)
                return False
            await asyncio.to_thread(check_bundle, bundle)
            if seeded := await self._create(name, bundle):
                _log.info("%s was seeded with %s", name, bundle.model.name)
            await self._load(name)
            return seeded

    async def backup(self, name: str) -> Bundle:
        """A bundle of all that has been acknowledged. It is read from the store, so scoring does not stop."""
        await (await self.get(name)).save()
        return await stored_bundle(self.store, name, {"backup_of": name, "made": time.time()})

    async def restore(self, name: str, bundle: Bundle, *, replace: bool = False) -> None:
        """Make a graph what a backup or any other bundle holds, on every replica."""
        if not replace:
            if not await self.seed(name, bundle):
                raise ConflictError(
                    f"{name} exists: restore under another name, or replace it (--replace, ?replace=true)"
                )
            return
        async with self._locked(name):
            await asyncio.to_thread(check_bundle, bundle)
            await self._create(name, bundle, replace=True)
            await self.store.scrub(name)
            _log.warning("%s was replaced by a backup with %s", name, bundle.model.name)
            with suppress(NotFoundError):  # if it is now of the other kind, the old replica closes
                await (await self._load(name)).read(lambda _: None)

    async def delete(self, name: str) -> None:
        async with self._locked(name):
            if not await self.store.delete(name):
                raise NotFoundError(f"there is no graph or set of series {name}")
            if replica := self._replicas.pop(name, None):
                replica.close(deleted=True)
            await self.store.scrub(name)
            _log.warning("%s was deleted", name)

    @asynccontextmanager
    async def _locked(self, name: str) -> AsyncIterator[None]:
        check_graph_name(name)
        if self._only and name not in self._only:
            raise NotFoundError(f"this replica does not serve {name}")
        async with self._locks.setdefault(name, asyncio.Lock()):
            if self._stopping:
                raise ShuttingDownError
            yield

    async def _create(self, name: str, bundle: Bundle, *, replace: bool = False) -> bool:
        names = await self.store.names()
        if name not in names and len(names) >= self._max_graphs:  # the store decides; this only saves the upload
            raise TooManyGraphsError(name, self._max_graphs)
        return await create(self.store, name, bundle.segments, limit=self._max_graphs, replace=replace)

    async def _load(self, name: str) -> Replica:
        if (replica := self._replicas.get(name)) and not replica.closed:
            return replica
        self._replicas.pop(name, None)
        try:
            follower = Follower(self.store, name, await load_copy(self.store, name), self._max_graphs)
            await follower.catch_up()
        except GraphGoneError:
            raise NotFoundError(f"there is no graph or set of series {name}") from None
        replica = self._replicas[name] = Replica(
            self.store, name, follower, self._max_queued_rows, self._checkpoint_seconds
        )
        return replica

    async def _compare(self, replica: Replica, bundle: Bundle) -> None:
        """The store wins over a bundle named at the start, which may be older than what was rolled out since."""
        if replica.kind != bundle.model.kind:
            stored, given = KINDS[replica.kind].noun, KINDS[bundle.model.kind].noun
            raise BundleError(f"the store holds a {stored} named {replica.name}, and the bundle is for a {given}")
        if (serving := replica.scorer.model_name) == bundle.model.name:
            return
        option = query = ""
        try:
            await replica.read(lambda scorer: scorer.check_roll_out(bundle, False))
        except BundleError:
            option, query = " --replace-memory", "?replace_memory=true"
        _log.warning(
            "%s carries on from the store with its model %s. The bundle given, %s, is NOT in use: "
            "to switch to it, roll it out with `oddlink admin roll-out BUNDLE --%s %s%s`, or PUT /v1/%s/%s/model%s",
            *(replica.name, serving, bundle.model.name, replica.kind, replica.name, option),
            *("graphs" if replica.kind == "graph" else "series", replica.name, query),
        )

    async def _wait_for_store(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return await self.store.check()
            except StoreDownError as error:
                if time.monotonic() > deadline and not isinstance(error, StoreLoadingError):
                    raise
                if self._trouble != (trouble := str(error)):
                    _log.warning("waiting for the store: %s", trouble)
                self._trouble = trouble
            await asyncio.sleep(0.2)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            try:
                await self.store.check()
                if self._trouble is not None:
                    _log.info("%s answers again", self.store.description)
                self._trouble = None
            except StoreError as error:
                if self._trouble != (trouble := str(error)):
                    _log.error("the store cannot be used: %s", trouble)
                self._trouble = trouble
