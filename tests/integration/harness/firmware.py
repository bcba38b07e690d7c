"""Builds the C that `rewrite` wrote, and runs it: on QEMU's Cortex-M55, or here under the sanitizers."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/firmware"
TIMEOUT_SECONDS = 600
WARNINGS = shlex.split("-std=c99 -pedantic -Wall -Wextra -Wshadow -Wconversion -Wdouble-promotion -Wcast-align -Werror")
ARM_COMPILER = shlex.split("arm-none-eabi-gcc -mcpu=cortex-m55 -mthumb -mfloat-abi=hard -O2")
ARM_RUNTIME = ["--specs=rdimon.specs", "-nostartfiles", "-T", EXAMPLE / "board/an547.ld", EXAMPLE / "board/start.c"]
DESKTOP_COMPILER = shlex.split("gcc -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all")
# An instruction takes 32 ns, whatever this machine's speed.
QEMU = shlex.split(
    "qemu-system-arm -M mps3-an547 -nographic -monitor none -serial none -nic none -icount shift=5 "
    "-semihosting-config enable=on,target=native -kernel"
)
INSTRUCTIONS_PER_TICK = 50 / 32

PROLOGUE = r"""
#include <stdio.h>
#include <string.h>
#ifdef __ARM_ARCH_8M_MAIN__
#define TICKS (*(volatile uint32_t *)0x49302018) /* the board's counter, which ticks every 50 ns */
#define REGION __attribute__((aligned(32), section(".bss.sram")))
#else
#define TICKS 0u
#define REGION __attribute__((aligned(32)))
#endif
#define READ(port, count) if (fread(port, sizeof *port, count, in) != count) return 98
#define WRITE(port, count) fwrite(port, sizeof *port, count, out)
"""


@dataclass
class Call:
    inputs: list[np.ndarray] = field(default_factory=list)
    method: str = "forward"
    model: str = "model"


@dataclass
class Outcome:
    status: int
    outputs: list[np.ndarray]
    instructions: float
    """Counted only in QEMU."""


@dataclass(frozen=True)
class Firmware:
    """For the models in `folder`."""

    rewrite: Path
    folder: Path
    in_qemu: bool

    def macro(self, name: str, model: str = "model") -> str:
        found = re.search(f"#define {name.upper()} (.*)", (self.folder / f"{model}.h").read_text())
        return found.group(1) if found else ""

    def run_main(self, main: str, models: list[str], flags: tuple[str, ...] = ()) -> str:
        """Gives what the program prints."""
        (self.folder / "main.c").write_text(main)
        sources = ["main.c", *(f"{model}.c" for model in models)]
        if any("ethosu_driver.h" in (self.folder / source).read_text() for source in sources):
            sources.append(str(EXAMPLE / "npu/simulated_npu.c"))
        compiler = [*ARM_COMPILER, *ARM_RUNTIME] if self.in_qemu else DESKTOP_COMPILER
        self._run([*compiler, *WARNINGS, *flags, "-I", EXAMPLE / "npu", *sources, "-lm", "-o", "firmware"])
        return self._run([*QEMU, "firmware"] if self.in_qemu else ["./firmware"])

    def run(self, calls: list[Call], self_test: bool = True) -> list[Outcome]:
        """Makes the calls in turn, after the self-tests. Before each, the arena is filled with rubbish."""
        models = sorted({call.model for call in calls})
        main = "".join(f'#include "{model}.h"\n' for model in models) + PROLOGUE
        main += "".join(self._memory_of(model) for model in models)
        main += 'int main(void) {\nFILE *in = fopen("inputs.bin", "rb"), *out = fopen("outputs.bin", "wb");\n'
        main += "uint32_t record[2];\n"
        for model in models:
            main += f"if ({model}_{'self_test' if self_test else 'reset_state'}(&{model}_memory) != 0) return 97;\n"
        main += "".join(map(self._code_of, calls)) + "fclose(in);\nreturn fclose(out);\n}\n"
        (self.folder / "inputs.bin").write_bytes(b"".join(each.tobytes() for call in calls for each in call.inputs))
        self.run_main(main, models, tuple(f"-D{model.upper()}_SELF_TEST" for model in models if self_test))
        with (self.folder / "outputs.bin").open("rb") as file:
            outcomes = []
            for call in calls:
                status, ticks = np.fromfile(file, np.uint32, 2).tolist()
                outputs = [
                    np.fromfile(file, dtype, int(np.prod(shape))).reshape(shape) for dtype, shape in self._types(call)
                ]
                outcomes.append(Outcome(status, outputs, ticks * INSTRUCTIONS_PER_TICK))
        return outcomes

    def _run(self, command: list[str | Path] | list[str]) -> str:
        env = {**os.environ, "REWRITE": str(self.rewrite), "ASAN_OPTIONS": "detect_leaks=0"}
        ran = subprocess.run(
            command,
            cwd=self.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        assert ran.returncode == 0, f"{command[0]} exited with {ran.returncode}:\n{ran.stdout}{ran.stderr[:4000]}"
        return ran.stdout

    def _memory_of(self, model: str) -> str:
        regions = ["arena", "state", "fast_scratch"]
        sizes = {region: int(self.macro(f"{model}_{region}_BYTES", model)) for region in regions}
        text = "".join(f"static uint8_t {model}_{region}[{size}] REGION;\n" for region, size in sizes.items() if size)
        fields = ", ".join(f"{model}_{region}" if size else "NULL" for region, size in sizes.items())
        return text + f"static {model}_memory_t {model}_memory = {{{fields}, NULL, NULL}};\n"

    @staticmethod
    def _ports_of(call: Call) -> str:
        return call.model if call.method == "forward" else f"{call.model}_{call.method}"

    def _types(self, call: Call) -> list[tuple[np.dtype, list[int]]]:
        header = (self.folder / f"{call.model}.h").read_text()
        kinds = {"f": "float", "i": "int", "u": "uint", "bool": "bool"}
        found = re.findall(rf"/\* ([a-z]+)(\d*)\[(.*)\] \*/\ntypedef \w+ {self._ports_of(call)}_output\d+_t;", header)
        return [(np.dtype(kinds[kind] + bits), [int(n) for n in sizes.split(",") if n]) for kind, bits, sizes in found]

    def _code_of(self, call: Call) -> str:
        ports, memory = self._ports_of(call), f"(&{call.model}_memory)"
        text = ""
        if self.macro(f"{call.model}_ARENA_BYTES", call.model) != "0":
            text += f"memset({call.model}_arena, 0xCD, sizeof {call.model}_arena);\n"
        for i, array in enumerate(call.inputs):
            text += f"READ({ports}_input{i}{memory}, {array.size});\n" * (array.size > 0)
        text += f"record[1] = TICKS;\nrecord[0] = (uint32_t){call.model}_{call.method}{memory};\n"
        text += "record[1] = TICKS - record[1];\nWRITE(record, 2);\n"
        for i, (_, shape) in enumerate(self._types(call)):
            text += f"WRITE({ports}_output{i}{memory}, {int(np.prod(shape))});\n" * (0 not in shape)
        return text
