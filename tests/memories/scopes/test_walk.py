"""Every route, page and tool, by role: what is out of a reader's scope changes nothing for them."""

import re

import pytest
from django.urls import reverse

from memories.models import BriefingLog, Memory, Serving
from projects.models import LicenceSource, Project
from tests.support.clients import Api, ok
from tests.support.reporting import SCENE_EXTRAS
from tests.thyma.mcp.test_mcp import rpc
from tests.thyma_web.api.routes import ENTRY, FILE, ROUTES, TOOLS
from tests.thyma_web.api.test_access import scene  # noqa: F401
from tests.thyma_web.views.routes import PAGES
from tests.thyma_web.views.test_access import ARGUMENTS
from tests.thyma_web.views.test_access import scene as page_scene  # noqa: F401

# It repeats the words that the routes write and search for, so that it would be found.
SECRET = "A new fact, x and git: a shared fact about quillon-marmot"
REPORT = "GET /projects/{project}/report"
MISSING = "thyma-mem-2222222222"
VARYING = re.compile(
    r'\d{4}-\d\d-\d\dT[\d:.+Z]+|"(cursor|score|seconds_ago)": ?("[^"]*"|[\d.e-]+)'
    r'|(?i:csrf)[^>]*|\d+ \w+ ago|just now|<meter.*?</span>\s*</span>|title="Keywords[^"]*"',
    re.S,
)


class Secrets:
    """Memories that only the project's first owner may know of, in every scope."""

    def __init__(self, team, api, included):
        self.api, self.included, self.team = api, included, team
        self.chained, self.excluded = (self.project(name) for name in ("chained", "excluded"))
        ok(api.put(f"/projects/{included}/includes/chained"))
        ok(api.put("includes/excluded"))
        ok(api.delete("includes/excluded"))
        api.context("ops", "x")  # It delivers the scene's mail, which would be a change later.
        Project.objects.get(public_id=included).licences.create(source=LicenceSource.ADMIN)

    def project(self, name):
        made = ok(self.api.post("/projects", json={"name": name}))["id"]
        Project.objects.get(public_id=made).licences.create(source=LicenceSource.ADMIN)
        return made

    def plant(self, *, of_end_user):
        places = [
            (self.api.project_id, {"personal": True}),
            (self.included, {"private": True}),
            (self.included, {"user_id": "c-17"}),
            (self.chained, {}),
            (self.excluded, {}),
            *([(self.api.project_id, {"user_id": "c-17"})] if of_end_user else []),
        ]
        self.ids = []
        for project, fields in places:
            with Api(self.team.url, self.api.token, project) as there:
                fact = there.learn("ops", SECRET, pinned=True, **fields)
                rule = there.practice("ops", "git", SECRET, **fields)
                there.context(
                    "ops", "marmot", **({"user_id": "c-17"} if "user_id" in fields else {})
                )
                there.edit(fact, text=f"{SECRET}, corrected")
                ok(there.delete(f"memories/{rule['id']}"))
                self.ids += [fact["id"], rule["id"]]
        correction = {"wrong": "quillon-marmot", "personal": True}
        moved = FILE | {"fingerprint": "0" * 64, "private": True}
        moved["entries"] = [ENTRY | {"text": SECRET}]
        self.ids += [ok(self.api.post("corrections", json=correction))["id"]]
        self.ids += ok(self.api.post("files/entries", json=moved))["ids"]
        assert "quillon-marmot" in self.api.context("ops", "x")["prompt_block"]
        self.stored = self.state()

    def state(self):
        rows = Memory.objects.filter(public_id__in=self.ids).order_by("id")
        return list(rows.values_list("version", "deleted_at", "times_written"))

    def check(self, name, response):
        assert response.status_code < 500, name
        assert "quillon-marmot" not in response.text, name
        assert not any(each in response.text for each in self.ids), name


def steady(response):
    return [response.status_code, *re.split(r", |\n", VARYING.sub("", response.text))]


def forget_briefings(team):
    """Every read is a briefing, whose count and size are no secret. What it served stays logged."""
    Serving.objects.filter(project=team.project).update(briefing=None)
    BriefingLog.objects.filter(project=team.project).delete()


def reader_of(team, role):
    scopes = {
        "service": {},
        "agent": {"agent": "ops"},
        "read-only": {"read_only": True},
        "end user": {"user_id": "c-18"},
    }
    return team.narrowed(**scopes[role]) if role in scopes else team.member(role)


def send(client, name, values, memory_id=None):
    route = ROUTES[name]
    method, template = name.split()
    named = {key: values[route.using.get(key, key)] for key in re.findall(r"{(\w+)}", template)}
    if memory_id:
        named["memory_id"] = memory_id
    body = route.body(values) if callable(route.body) else route.body
    return client.request(method, template.format(**named), json=body, params=route.query)


def filled(scene, api):  # noqa: F811
    scene.fill()
    scene |= {key: make(api) for key, make in SCENE_EXTRAS.items()}
    return scene


FOR_MEMBERS = [
    n for n, route in ROUTES.items() if route.audience == "members" and not route.streams
]


@pytest.mark.parametrize(
    "role", ["owner", "member", "viewer", "service", "agent", "read-only", "end user"]
)
def test_every_route_and_tool(team, api, scene, role):  # noqa: F811
    values, reader = filled(scene, api), reader_of(team, role)
    secrets = Secrets(team, api, values["other"])
    reads = [name for name in FOR_MEMBERS if not ROUTES[name].writes]

    def read_all():
        return {name: send(reader, name, values) for name in reads}

    def read_report():
        forget_briefings(team)
        return steady(send(reader, REPORT, values))

    read_all()  # A first read may open a session, or use up a notice.
    before, reported = read_all(), read_report()
    # A project's people manage its end users' memories.
    secrets.plant(of_end_user=role not in ("owner", "member", "viewer"))
    assert read_report() == reported
    for name, response in read_all().items():
        secrets.check(name, response)
        assert name == REPORT or steady(response) == steady(before[name]), name

    for name in (name for name in FOR_MEMBERS if "{memory_id}" in name):
        missing = send(reader, name, values, MISSING)
        for each in secrets.ids:
            assert send(reader, name, values, each).text.replace(each, MISSING) == missing.text, (
                name
            )
    found = reader.post("files/pointers", json={"ids": secrets.ids, "fingerprint": "0" * 64})
    secrets.check("pointers", found)
    for name, tool in TOOLS.items():
        arguments = {key: value.format_map(values) for key, value in tool.arguments.items()}
        arguments |= {"agent": "ops", "project": values["project"]}
        secrets.check(name, rpc(reader, "tools/call", {"name": name, "arguments": arguments}))
    for name in (name for name in FOR_MEMBERS if name not in reads and "/tokens" not in name):
        secrets.check(name, send(reader, name, values))
    assert secrets.state() == secrets.stored


@pytest.mark.parametrize("role", ["owner", "member", "viewer"])
def test_every_page(team, api, visit, page_scene, role):  # noqa: F811
    values = filled(page_scene, api)
    secrets = Secrets(team, api, values["other"])
    user = team.add_user(role)
    user.is_superuser = role == "owner"
    user.save()
    visitor = visit(user)
    values["thread_id"] = ok(api.post("messages", json={"to": f"@{user}", "text": "Hi"}))["thread"]

    def open_page(name, **replaced):
        method, url_name = name.split()
        named = {key: values[PAGES[name].using.get(key, key)] for key in ARGUMENTS[url_name]}
        form = {key: value.format_map(values) for key, value in PAGES[name].form.items()}
        url = reverse(url_name, kwargs=named | replaced)
        return visitor.request(method, url, data=form or None)

    shown = [n for n, page in PAGES.items() if n.startswith("GET") and page.least != "anonymous"]
    shown.append("POST try_task")
    for name in shown:
        open_page(name)
    forget_briefings(team)
    before = {name: open_page(name) for name in shown}
    secrets.plant(of_end_user=False)
    secrets.check("the session", open_page("GET agent_session"))
    forget_briefings(team)
    for name in shown:
        secrets.check(name, response := open_page(name))
        assert steady(response) == steady(before[name]), name
    for name in (name for name in PAGES if "memory_id" in ARGUMENTS[name.split()[1]]):
        missing = open_page(name, memory_id=MISSING).status_code
        assert {open_page(name, memory_id=each).status_code for each in secrets.ids} == {missing}
    for action in ("pin", "unpin", "tag", "delete", "restore"):
        visitor.post(
            reverse(action, args=[values["project"]]), data={"id": secrets.ids, "tag": "a"}
        )
    assert secrets.state() == secrets.stored


def test_no_route_or_page_turns_personal_memories_into_a_teams_project(team, api, web, scene):  # noqa: F811
    values = filled(scene, api)
    values |= {"project_name": "My memories"}
    values |= {"project": "@me", "memory_id": api.learn("ops", SECRET, personal=True)["id"]}
    for name in (name for name in ROUTES if "{project}" in name and not ROUTES[name].streams):
        assert send(api, name, values).status_code < 500, name
    for name, page in PAGES.items():
        method, url_name = name.split()
        if ARGUMENTS[url_name] == ("project",):
            form = {key: value.format_map(values) for key, value in page.form.items()}
            response = web.request(method, reverse(url_name, args=["@me"]), data=form or None)
            assert response.status_code < 500, name
    own = Project.with_personal.get(person=team.user)
    ways_in = (own.memberships, own.invitations, own.tokens, own.plan_requests, own.audit_events)
    assert [each.count() for each in ways_in] == [0] * len(ways_in)
    assert own.included_ids == []
