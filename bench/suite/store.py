"""The work folder: exports and ExecuTorch's programs, made once for each set of package versions."""

import functools
import importlib.metadata
import multiprocessing
import os
import shutil
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from suite.measure import PeerFailure
from suite.vela import CHIPS

Result = TypeVar("Result")


def versions() -> dict[str, str]:
    packages = ("torch", "executorch", "ethos-u-vela", "scikit-image")
    return {package: importlib.metadata.version(package) for package in packages}


@functools.cache
def _peer() -> Any:
    from suite import peer

    peer.warm_up()
    return peer


class Store:
    def __init__(self, work: Path, timeout: float) -> None:
        self.folder = work / "_".join(f"{package}-{version}" for package, version in versions().items())
        self.log = work / "peer.log"
        self.timeout = timeout

    def with_peer(self, job: Callable[[Any], Result]) -> Result:
        """Calls `job` with the module `peer` in a fork, so that imports are paid once and the job can be stopped."""
        peer = _peer()
        context = multiprocessing.get_context("fork")
        receiver, sender = context.Pipe(duplex=False)

        def child() -> None:
            with self.log.open("a") as log:
                for stream in (1, 2):
                    os.dup2(log.fileno(), stream)
            try:
                sender.send(job(peer))
            except Exception:
                traceback.print_exc()

        process = context.Process(target=child)
        process.start()
        sender.close()
        try:
            if not receiver.poll(self.timeout):
                raise PeerFailure(f"the peer gives no answer in {self.timeout:g} s")
            return receiver.recv()
        except EOFError:
            raise PeerFailure(f"the peer fails; see {self.log.name}") from None
        finally:
            process.kill()
            process.join()

    def _made(self, name: str, make: Callable[[Any, Path], None]) -> Path:
        folder = self.folder / name
        if not folder.exists():
            partial = folder.with_suffix(f".partial{os.getpid()}")
            partial.mkdir(parents=True)
            try:
                self.with_peer(lambda peer: make(peer, partial))
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
        return folder

    def exported(self, network: str) -> Path:
        """A folder with model.pt2, calibration.npz, held_out.npz, its first sample inputs.npz, and expected.npy."""
        return self._made(f"{network}/float", lambda peer, folder: peer.export(folder, network))

    def as_onnx(self, network: str) -> Path:
        """A folder with model.onnx, and in expected.npy what ONNX Runtime computes for the held-out samples."""
        source = self.exported(network)
        return self._made(f"{network}/onnx", lambda peer, folder: peer.export_onnx(folder, source))

    def quantized(self, network: str, chip: str) -> Path:
        source = self.exported(network)
        made = self._made(f"{network}/{chip}", lambda peer, folder: peer.export_quantized(folder, source, CHIPS[chip]))
        return made / "quantized.pt2"

    def quantized_outputs(self, network: str, chip: str) -> Path:
        """What PyTorch computes with PT2E's graph for the held-out samples."""
        return self.quantized(network, chip).with_name("outputs.npy")

    def peer_program(self, network: str, chip: str) -> Path:
        """A folder with program.pte, each delegate's graph, and what Vela made of it."""
        model = self.quantized(network, chip)
        name = f"{network}/{chip}-executorch"
        return self._made(name, lambda peer, folder: peer.compile_for_ethos(folder, model, CHIPS[chip]))
