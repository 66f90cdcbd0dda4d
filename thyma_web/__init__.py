"""The server. Importing it puts Thyma's Django apps first on the import path.

Their names are too common to install: the OpenAI Agents SDK is `agents` too. So the wheel keeps
them in a folder of this package, and only the server's own processes ever see them.
"""

import sys
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED_APPS = _PACKAGE / "django-apps"

sys.path.insert(0, str(_INSTALLED_APPS if _INSTALLED_APPS.is_dir() else _PACKAGE.parent))
