"""Rewrites `install/hot-code.ld` from two traced turns. It needs x86-64 Linux, `cc` and `nm`.

The kernel maps an executable at least 64 KB at a time, so code that is scattered among unused code
makes most of the file resident. The script has the linker put what a turn of text runs side by
side, and then what tools add. A name that has gone matches nothing, so a stale list costs only
memory.
"""

import os
import re
import shlex
import struct
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Enough to tell most functions apart.
NAME_CHARS = 56
SCRIPT = """/* Written by install/hot_code.py. */
SECTIONS {{
.rodata.tables : {{ *aws_lc_sys*:(.rodata*) *tree_sitter_bash*:(.rodata*) }}
.gcc_except_table : {{ *(.gcc_except_table*) }}
}} INSERT AFTER .eh_frame;
SECTIONS {{ .text.hot : {{
*crt*.o(.text) *(.text.unlikely.* .text.startup*)
*(
{text})
*(
{tools})
}} }} INSERT AFTER .text;
"""


def pattern(symbol: str) -> str:
    """Leaves out the hash and the number, which change with each build."""
    if not symbol.startswith(("_ZN", "_R")):
        return symbol
    return re.sub(r"17h[0-9a-f]{16}E.*|\.\d+$", "", symbol)[:NAME_CHARS] + "*"


def functions(program: Path) -> dict[int, list[str]]:
    """By offset. The compiler merges functions that are alike, so one may have several names."""
    table = subprocess.check_output(["nm", "--defined-only", program], text=True)
    names = defaultdict(list)
    for offset, kind, name in map(str.split, table.splitlines()):
        if kind in "tT":
            names[int(offset, 16)].append(name)
    return names


def patterns_run_by(turn: str, program: Path, env: dict[str, str]) -> set[str]:
    names = functions(program)
    with tempfile.TemporaryDirectory() as scratch:
        trace, tracer, wrapper = (Path(scratch, name) for name in ["trace", "tracer.so", "run"])
        Path(scratch, "functions.h").write_text(",\n".join(map(str, sorted(names))))
        options = ["-shared", "-fPIC", "-I", scratch, f'-DPROGRAM="{program}"']
        source = ROOT / "install/hot_code.c"
        subprocess.run(["cc", *options, f'-DTRACE="{trace}"', source, "-o", tracer], check=True)
        preloaded = shlex.join(["env", f"LD_PRELOAD={tracer}", str(program)])
        wrapper.write_text(f'#!/bin/sh\nexec {preloaded} "$@"\n')
        wrapper.chmod(0o755)
        traced = env | {"SUPERQODE_BENCH_BINARY": str(wrapper)}
        subprocess.run(["cargo", "bench", "--", turn], cwd=ROOT, env=traced, check=True)
        offsets = struct.iter_unpack("q", trace.read_bytes())
    return {pattern(name) for (offset,) in offsets for name in names[offset]}


def listed(patterns: set[str]) -> str:
    return "".join(f".text.{name}\n" for name in sorted(patterns))


def main() -> None:
    env = os.environ | {"CARGO_PROFILE_RELEASE_STRIP": "false"}
    subprocess.run(["cargo", "bench", "--no-run"], cwd=ROOT, env=env, check=True)
    program = (ROOT / "target/release/superqode").resolve()
    text, tools = (patterns_run_by(turn, program, env) for turn in ["text-turn", "tool-turn"])
    script = SCRIPT.format(text=listed(text), tools=listed(tools - text))
    (ROOT / "install/hot-code.ld").write_text(script)


if __name__ == "__main__":
    main()
