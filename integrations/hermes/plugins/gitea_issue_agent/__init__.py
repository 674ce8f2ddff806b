"""Samovar's seven Gitea tools as a Hermes plugin.

The samovar executable defines the schemas and rules; this module forwards calls.
"""

import json
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

TOOLSET = "gitea_issue_agent"
TIMEOUT_SECONDS = 300


class Context(Protocol):
    """The part of Hermes's PluginContext that is used."""

    def register_tool(
        self,
        *,
        name: str,
        toolset: str,
        schema: dict[str, object],
        handler: Callable[..., str],
    ) -> None: ...


def register(ctx: Context) -> None:
    """Add the tools to Hermes."""
    for tool in json.loads(_run_samovar_tool(["--list"])):
        ctx.register_tool(
            name=tool["name"],
            toolset=TOOLSET,
            schema={key: tool[key] for key in ("name", "description", "parameters")},
            handler=_create_handler(tool["name"]),
        )


def _create_handler(name: str) -> Callable[..., str]:
    def handle_call(args: Mapping[str, object], **_: object) -> str:
        try:
            return _run_samovar_tool([name, "-"], json.dumps(args))
        except (OSError, subprocess.TimeoutExpired) as error:
            return json.dumps({"success": False, "error": f"samovar: {error}"})

    return handle_call


def _run_samovar_tool(args: list[str], stdin: str = "") -> str:
    """Return the stdout of `samovar tool`, which is JSON for a rejected call too."""
    process = subprocess.run(
        [_get_program_path(), "tool", *args],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    if not process.stdout:
        raise ChildProcessError(
            f"exit status {process.returncode}: {process.stderr[:500]}"
        )
    return process.stdout


def _get_program_path() -> str:
    """Return the path that the installer recorded; a copied plugin uses PATH."""
    path_file = Path(__file__).with_name("samovar-path")
    return path_file.read_text("utf-8").strip() if path_file.exists() else "samovar"
