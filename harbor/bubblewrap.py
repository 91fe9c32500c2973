"""A Harbor environment for Linux machines without Docker: `-e bubblewrap:Bubblewrap`.

One sandbox lives for the whole trial, so the verifier meets what the agent left running. The
host's system folders stand in for the task's image, read-only, and the network is the host's.
"""

import asyncio
import importlib.util
import json
import os
import shlex
import shutil
import signal
import sys
import tarfile
import tempfile
from pathlib import Path, PurePosixPath
from typing import IO, Any

from harbor.environments.base import BaseEnvironment, ExecResult

RUNNER_VENV = "/opt/harbor-acp-venv"
VARIABLES = {
    "PATH": f"/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:{RUNNER_VENV}/bin",
    "HOME": "/home/agent",
    "LANG": "C.UTF-8",
}
FOLDERS = ["/tmp", "/logs/agent", "/logs/verifier", "/logs/artifacts", VARIABLES["HOME"]]
SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/proc/sys", "/proc/sysrq-trigger"]
# Not all of /etc: started by root, a command could read the host's secrets there.
SETTINGS = ["alternatives", "group", "hosts", "ld.so.cache", "passwd", "resolv.conf", "ssl/certs"]


class Bubblewrap(BaseEnvironment):
    _root: tempfile.TemporaryDirectory[str] | None = None
    _holder: asyncio.subprocess.Process | None = None
    _first_process: int | None = None

    @staticmethod
    def type() -> str:
        return "bubblewrap"

    @classmethod
    def preflight(cls, kwargs: dict[str, Any] | None = None) -> None:
        super().preflight(kwargs)
        for program in ("bwrap", "nsenter", "setpriv"):
            if not shutil.which(program):
                raise SystemExit(f"{program} is not on PATH: install bubblewrap and util-linux")
        if not importlib.util.find_spec("acp"):
            raise SystemExit("Harbor's Python lacks the ACP SDK: install harbor/requirements.txt")

    def _validate_definition(self) -> None:
        for name in ("Dockerfile", "docker-compose.yaml"):
            if (self.environment_dir / name).exists():
                raise ValueError(f"bubblewrap cannot build {self.environment_dir / name}")

    @property
    def _workdir(self) -> str:
        return self.task_env_config.workdir or "/app"

    async def start(self, force_build: bool) -> None:
        self._root = tempfile.TemporaryDirectory(prefix="harbor-bubblewrap-")
        arguments = ["--bind", self._root.name, "/", "--proc", "/proc", "--dev", "/dev"]
        for folder in (*FOLDERS, self._workdir):
            arguments += ["--dir", folder]
        # A virtual environment only links to its interpreter.
        interpreter = Path(sys.prefix, "bin/python").resolve().parents[1]
        for path in (*SYSTEM, *(f"/etc/{name}" for name in SETTINGS), interpreter, sys.base_prefix):
            arguments += ["--ro-bind-try", str(path), str(path)]
        arguments += ["--ro-bind", sys.prefix, RUNNER_VENV, "--unshare-user", "--uid", "0"]
        arguments += ["--gid", "0", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
        arguments += ["--die-with-parent", "--new-session", "--as-pid-1", "--chdir", "/"]
        with tempfile.TemporaryFile() as info:
            self._holder = await asyncio.create_subprocess_exec(
                *["bwrap", *arguments, "--info-fd", str(info.fileno())],
                # As process 1 this shell reaps orphans, and no command can kill it.
                *["/bin/bash", "-c", "echo ready; read"],
                env=VARIABLES,
                pass_fds=[info.fileno()],
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
            )
            assert self._holder.stdout
            said = await self._holder.stdout.readline()
            if said != b"ready\n":
                raise RuntimeError(f"bubblewrap did not start: {said.decode(errors='replace')}")
            self._first_process = json.loads(_text(info))["child-pid"]
        await self._upload_environment_dir_after_start()

    async def stop(self, delete: bool) -> None:
        if self._holder and self._holder.returncode is None:
            # The first process of a namespace takes the others with it.
            os.kill(self._first_process or self._holder.pid, signal.SIGKILL)
            await self._holder.wait()
        if self._root:
            self._root.cleanup()

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        if self._resolve_user(user) not in (None, "root", 0, "0"):
            raise ValueError("bubblewrap runs every command as root, and this task names a user")
        command = f"cd {shlex.quote(cwd or self._workdir)} || exit\n{command}"
        with tempfile.TemporaryFile() as out:
            entered = self._enter(command, self._merge_env(env) or {}, None, out)
            code, errors = await asyncio.wait_for(entered, timeout_sec)
            return ExecResult(stdout=_text(out), stderr=errors, return_code=code)

    async def _enter(
        self, command: str, env: dict[str, str], stdin: IO[bytes] | None, stdout: IO[bytes] | None
    ) -> tuple[int, str]:
        """Output goes to files, since a background child would hold a pipe open."""
        with tempfile.TemporaryFile() as errors:
            process = await asyncio.create_subprocess_exec(
                *["nsenter", f"--target={self._first_process}", "--user", "--mount", "--pid"],
                *["--ipc", "--root", "--wd", "--preserve-credentials"],
                *["setpriv", "--bounding-set=-all", "--no-new-privs", "/bin/bash", "-c", command],
                env=VARIABLES | env,
                stdin=stdin or asyncio.subprocess.DEVNULL,
                stdout=stdout or asyncio.subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
            )
            return await process.wait(), _text(errors)

    async def _copy(
        self, command: str, *, source: IO[bytes] | None = None, sink: IO[bytes] | None = None
    ) -> None:
        """Files are opened inside the sandbox, where a link cannot lead to the host's."""
        code, errors = await self._enter(command, {}, source, sink)
        if code != 0:
            raise RuntimeError(f"`{command}` failed in the sandbox: {errors}")

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        folder, target = (
            shlex.quote(str(PurePosixPath(target_path).parent)),
            shlex.quote(target_path),
        )
        mode = os.stat(source_path).st_mode & 0o777
        with open(source_path, "rb") as source:
            command = f"mkdir -p {folder} && cat > {target} && chmod {mode:o} {target}"
            await self._copy(command, source=source)

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        target = shlex.quote(target_dir)
        with tempfile.TemporaryFile() as packed:
            with tarfile.open(fileobj=packed, mode="w") as archive:
                archive.add(Path(source_dir).resolve(), ".")
            packed.seek(0)
            command = f"mkdir -p {target} && tar -x --no-same-owner -C {target}"
            await self._copy(command, source=packed)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        with tempfile.NamedTemporaryFile() as content:
            await self._copy(f"cat {shlex.quote(source_path)}", sink=content)
            Path(target_path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(content.name, target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        with tempfile.TemporaryFile() as packed:
            # tar exits with 1 when a running service writes to a file as it is read.
            command = f"tar -c --hard-dereference -C {shlex.quote(source_dir)} . || [ $? = 1 ]"
            await self._copy(command, sink=packed)
            packed.seek(0)
            with tarfile.open(fileobj=packed) as archive:
                # Outside the sandbox, a link could lead to the host's files.
                plain = [member for member in archive if member.isfile() or member.isdir()]
                archive.extractall(target_dir, plain, filter="data")


def _text(file: IO[bytes]) -> str:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")
