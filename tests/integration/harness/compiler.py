"""Calls the `rewrite` program."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Compiler:
    program: Path
    folder: Path

    def __call__(
        self, *arguments: object, status: int = 0, env: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Runs it in `folder`, and checks that it exits with `status`."""
        command = [str(word) for word in (self.program, *arguments)]
        ran = subprocess.run(
            command,
            cwd=self.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
        assert ran.returncode == status, f"{' '.join(command)}\nexited with {ran.returncode}:\n{ran.stdout}{ran.stderr}"
        return ran
