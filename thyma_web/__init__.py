"""The Django project. Importing it puts Thyma's Django apps first on `sys.path`.

The apps' names are too common for site-packages: the OpenAI Agents SDK is also `agents`. So the
wheel ships them in a folder of this package, and only the server's processes can import them.
"""

import sys
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED_APPS = _PACKAGE / "django-apps"

sys.path.insert(0, str(_INSTALLED_APPS if _INSTALLED_APPS.is_dir() else _PACKAGE.parent))
