"""Verifying a project's memories in the background, whenever a worktree's refs change."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path

from thyma.client.connection import Target
from thyma.client.records import stamp_of
from thyma.hooks.log import log_failure
from thyma.repository.git import GitFailed
from thyma.repository.refs import Refs, read_refs
from thyma.repository.verifying import fetch_checkouts, judge_and_save, send_reports
from thyma.shared.errors import ThymaError, Unreachable

_ACTIVE_SECONDS = 1800
# Refs are read this often even if the git folders look untouched.
_RECHECK_SECONDS = 60


@dataclass
class _Worktree:
    used_at: float
    verified: Refs | None = None
    checked_at: float = -_RECHECK_SECONDS
    stamps: object = None

    def may_have_changed(self) -> bool:
        """Nearly every git command that changes a ref makes a lock file in one of its folders."""
        stamps = self.verified and list(map(stamp_of, self.verified.git_folders))
        if stamps == self.stamps and time.monotonic() - self.checked_at < _RECHECK_SECONDS:
            return False
        self.stamps, self.checked_at = stamps, time.monotonic()
        return True


class Verifier:
    """Works in a thread of its own, so that a long history delays no sync."""

    def __init__(self) -> None:
        self._worktrees: dict[Path, _Worktree] = {}
        self._thread = threading.Thread()

    def watch(self, root: Path) -> None:
        now = time.monotonic()
        self._worktrees.setdefault(root, _Worktree(now)).used_at = now

    def start_if_due(self, target: Target) -> None:
        if self._thread.is_alive():
            return
        for root, worktree in self._worktrees.copy().items():
            if time.monotonic() - worktree.used_at > _ACTIVE_SECONDS:
                self._worktrees.pop(root, None)
        if due := {root: w for root, w in self._worktrees.copy().items() if w.may_have_changed()}:
            self._thread = threading.Thread(target=_verify_each, args=[target, due], daemon=True)
            self._thread.start()


def _verify_each(target: Target, worktrees: dict[Path, _Worktree]) -> None:
    for root, worktree in worktrees.items():
        if (refs := read_refs(root)) is None or refs == worktree.verified:
            continue
        try:
            _verify(target, refs)
        except Unreachable:
            continue
        except (ThymaError, GitFailed):
            pass  # A token that may only read cannot report, and that will not change soon.
        except Exception as error:
            log_failure(error)
        worktree.verified = refs


def _verify(target: Target, refs: Refs) -> None:
    api = target.connect(autostart=False)
    # This is no agent's work, so it must open no work session.
    api.headers.pop("Thyma-Agent", None)
    send_reports(api, refs, judge_and_save(refs, list(fetch_checkouts(api))))
