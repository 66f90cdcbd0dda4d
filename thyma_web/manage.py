"""Django's commands, also outside a checkout: `python -m thyma_web.manage COMMAND`."""

import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from thyma.shared.gc_tuning import tune_gc


def main() -> None:
    tune_gc()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "thyma_web.settings")
    try:
        execute_from_command_line()
    except ImproperlyConfigured as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
