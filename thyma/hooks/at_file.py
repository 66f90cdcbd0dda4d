"""The hook at a file: show its memories when the agent first reads or edits it.

A model sees a hook's text only with the tool's result, so it is the read that comes in time.
"""

from thyma.guard.cache import guard_cache_for
from thyma.guard.failures.history import History
from thyma.guard.shell.files import opened_files
from thyma.hooks.at_hand import ask_server, is_first_time, show
from thyma.hooks.call import HookCall
from thyma.hosts.events import Answer, Moment
from thyma.offline.by_path import most_specific_first
from thyma.offline.context import path_indexes_for
from thyma.repository.files import relative_to_root
from thyma.shared.globs import MAX_FILE_LENGTH, MAX_FILES
from thyma.shared.text.display import counted, shorten


def recall_at_file(call: HookCall) -> Answer:
    event, cache = call.event, guard_cache_for(call.target)
    # Text that is held back is lost without the daemon, and the hook after the command will do.
    if event.moment in {Moment.BEFORE_COMMAND, Moment.BEFORE_EDIT} - call.host.context_moments:
        return Answer()
    if not (event.files or event.command):
        return Answer()
    indexes = path_indexes_for(call.target, cache.copy, call.session.agent)
    if (cache.is_synced_by_daemon and not any(indexes)) or not (files := _files_of(call)):
        return Answer()
    ranked = None if cache.is_synced_by_daemon else ask_server(call, files=files)
    if ranked is None:
        ranked = most_specific_first(indexes, files)
    if not (ranked and is_first_time(call, ranked, *files)):
        return Answer()
    name = shorten(files[0], 200)
    subject = f"`{name}`" if len(files) == 1 else f"these {counted(len(files), 'file')}"
    heading = f"Thyma, about {subject}. Any edit, past or to come, should agree with this:"
    return Answer(context=show(call, ranked, heading=heading, route="file", files=files))


def _files_of(call: HookCall) -> list[str]:
    event, target = call.event, call.target
    folder, names = call.command_folder, list(event.files)
    if event.command and not names:
        if event.moment is Moment.AFTER_TOOL and "cd" in event.command:
            history = History.of(target.worktree, call.session.key)
            folder = history.start_of(event.command) or folder
        names = opened_files(event.command, folder)
    found = (relative_to_root(target.worktree, folder, name) for name in names[:MAX_FILES])
    distinct = dict.fromkeys(filter(None, found))
    return [file for file in distinct if file.isprintable() and len(file) <= MAX_FILE_LENGTH]
