"""The `thyma` command. Agents run it before every task, so it imports as little as it can."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["context"]:
        from thyma.daemon.wire import print_context

        if print_context(sys.argv[2:]):
            return
    from thyma.shared.gc_tuning import tune_gc

    tune_gc()
    from thyma.cli.main import run

    run()


if __name__ == "__main__":
    main()
