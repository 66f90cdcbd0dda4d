"""A server behind nginx on loopback, set up as docs/pairing.md says."""

import grp
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from tests import ROOT
from tests.support.clients import wait_for
from thyma.shared import processes
from thyma.stack.child import python_module
from thyma.stack.server import is_serving

_AROUND_THE_DOCUMENTED_BLOCK = """
daemon off;
master_process off;
{user}
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {temporary_paths}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        {documented}
    }}
}}
"""


def _nginx():
    folders = [str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"]
    return shutil.which("nginx", path=os.pathsep.join(folders)) or pytest.skip("needs nginx")


def _configuration(port, upstream_port):
    manual = (ROOT / "docs" / "pairing.md").read_text()
    documented = re.search(r"```nginx\n(.*?)```", manual, flags=re.S)[1]
    assert "127.0.0.1:8470" in documented
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    return _AROUND_THE_DOCUMENTED_BLOCK.format(
        port=port,
        # As root, nginx insists on an account, and its default one may not exist.
        user=f"user root {grp.getgrgid(0).gr_name};" if os.geteuid() == 0 else "",
        documented=documented.replace(":8470", f":{upstream_port}"),
        temporary_paths=" ".join(f"{kind}_temp_path {kind};" for kind in kinds),
    )


@contextmanager
def _running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def server_behind_tls(folder, server_environment):
    """Yields the public URL. `folder` gets the certificate.pem that clients must trust."""
    nginx = _nginx()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem"
    name = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*request.split(), *name], cwd=folder, check=True, capture_output=True)
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        upstream_port = listener.getsockname()[1]
        # nginx inherits the socket, so that no other process can take the port first.
        with socket.create_server(("127.0.0.1", 0)) as public:
            public.setblocking(False)
            port, descriptor = public.getsockname()[1], public.fileno()
            (folder / "nginx.conf").write_text(_configuration(port, upstream_port))
            command = [nginx, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]
            inherited = os.environ | {"NGINX": f"{descriptor};"}
            stack.enter_context(_running(command, env=inherited, pass_fds=[descriptor]))
        url = f"https://localhost:{port}"
        stack.enter_context(
            _running(
                python_module(*processes.WEB, f"--fd={listener.fileno()}"),
                env=server_environment | {"THYMA_PUBLIC_URL": url, "THYMA_TRUSTED_PROXIES": "1"},
                pass_fds=[listener.fileno()],
            )
        )
        wait_for(lambda: is_serving(f"http://127.0.0.1:{upstream_port}"))
        trusting = ssl.create_default_context(cafile=folder / "certificate.pem")
        httpx.get(f"{url}/healthz", verify=trusting, trust_env=False, timeout=60).raise_for_status()
        yield url
