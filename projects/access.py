"""Callers and their permissions. Every API route, view and task checks access through here."""

from dataclasses import dataclass, replace

from django.db.models import F, Q, QuerySet

from projects.errors import Conflict, Forbidden, NotFound
from projects.models import Membership, Project, Role, Token, User
from projects.prepared import AnyOf, Param, prepared
from projects.validation import check_user_id, quoted
from thyma.shared.text.scopes import ME

PERSONAL_NAME = "My memories"


@dataclass(frozen=True, kw_only=True)
class Caller:
    """A signed-in person, or a token and the person that it belongs to."""

    user: User
    token: Token | None = None
    # Self-reported by the client. Used to attribute changes; grants no access.
    agent_name: str = ""
    session_key: str = ""

    @property
    def is_person(self) -> bool:
        return self.token is None or self.token.personal

    @property
    def bound_agent_id(self) -> int | None:
        return self.token.agent_id if self.token else None

    @property
    def bound_project_id(self) -> int | None:
        return self.token.project_id if self.token else None

    @property
    def bound_end_user(self) -> str:
        return self.token.end_user if self.token else ""

    @property
    def reaches_personal(self) -> bool:
        return self.token is None or self.token.with_personal

    @property
    def personal_project(self) -> Project | None:
        """None if the caller cannot reach it, or its person has never used it."""
        return getattr(self.user, "personal_project", None) if self.reaches_personal else None

    @property
    def can_write(self) -> bool:
        return not (self.token and self.token.read_only)

    def require_write(self) -> None:
        if self.token and self.token.read_only:
            raise Forbidden("This token is read-only. Use one that may write.", code="read_only")

    def require_person(self, action: str) -> None:
        self.require_write()
        if not self.is_person:
            raise Forbidden(f"A narrowed token cannot {action}. Use a person's own token.")


@dataclass(frozen=True, kw_only=True)
class Actor(Caller):
    """A caller inside one project."""

    project: Project
    role: Role
    # The `user_id` that the request is for. Without one, it reaches no end user's memories.
    end_user: str = ""
    # Set only by `across_end_users`.
    sees_all_end_users: bool = False

    @property
    def reaches_personal(self) -> bool:
        """What is served for an end user may well be shown to that end user."""
        return super().reaches_personal and not self.end_user

    @property
    def can_write(self) -> bool:
        return super().can_write and self.role != Role.VIEWER

    @property
    def is_owner(self) -> bool:
        return self.role == Role.OWNER

    def require_write(self) -> None:
        super().require_write()
        if self.role == Role.VIEWER:
            raise Forbidden(
                "A viewer cannot change anything. Ask an owner for the member role.",
                code="read_only",
            )

    def require_team(self, action: str) -> None:
        if self.project.is_personal:
            raise Forbidden(
                f"Your personal memories are no team's project, so you cannot {action}."
            )

    def require_owner(self, action: str) -> None:
        self.require_person(action)
        self.require_team(action)
        if not self.is_owner:
            raise Forbidden(f"Only an owner of {self.project.name} can {action}.")

    def require_may_change(self, end_user: str) -> None:
        if self.end_user not in ("", end_user):
            raise Forbidden(
                "A request for an end user can change only that end user's memories.",
                code="wrong_end_user",
            )


def memberships_of(caller: Caller) -> QuerySet[Membership]:
    return _memberships(*_limits_of(caller)).filter(user=caller.user)


def projects_of(caller: Caller) -> list[Project]:
    """In the order of their names."""
    return [
        each.project for each in _sorted_memberships(*_limits_of(caller)).all(user=caller.user.pk)
    ]


def _limits_of(caller: Caller) -> tuple[int | None, tuple[int, ...]]:
    return caller.bound_project_id, tuple(caller.token.excluded_project_ids if caller.token else ())


def _memberships(bound_id: int | None, excluded_ids: tuple[int, ...]) -> QuerySet[Membership]:
    memberships = Membership.objects.select_related("project").exclude(project__in=excluded_ids)
    return memberships if bound_id is None else memberships.filter(project=bound_id)


@prepared
def _sorted_memberships(
    bound_id: int | None, excluded_ids: tuple[int, ...]
) -> QuerySet[Membership]:
    return _memberships(bound_id, excluded_ids).filter(user=Param("user")).order_by("project__name")


@prepared
def _memberships_by_name(
    bound_id: int | None, excluded_ids: tuple[int, ...]
) -> QuerySet[Membership]:
    named = Q(project__public_id=Param("id")) | Q(project__name__iexact=Param("name"))
    named |= Q(AnyOf(Param("id"), F("project__former_names")))
    return _memberships(bound_id, excluded_ids).filter(named, user=Param("user"))


def is_revoked_in_a_project(token: Token) -> bool:
    """Whether the token was revoked in a project of which its user is still a member."""
    return token.user.memberships.filter(project__in=token.excluded_project_ids).exists()


def access_project(caller: Caller, name_or_id: str) -> Actor:
    """Another team's project must look exactly like a missing one."""
    query = _memberships_by_name(*_limits_of(caller))
    found = query.all(user=caller.user.pk, id=name_or_id.lower(), name=name_or_id)
    if not found:
        raise NotFound(
            f"No project {quoted(name_or_id)}.",
            advice="Run `thyma project list` to see yours.",
            code="project_not_found",
        )
    # A project's present name holds over another's former one.
    found = [each for each in found if not _was_named(each.project, name_or_id)] or found
    if len(found) > 1:
        choices = ", ".join(membership.project.public_id for membership in found)
        raise Conflict(
            f"You have several projects named {quoted(name_or_id)}. Use an ID: {choices}.",
            code="ambiguous_project",
        )
    return actor_for(caller, found[0])


def _was_named(project: Project, name: str) -> bool:
    return name.lower() in project.former_names


def access_personal(caller: Caller) -> Actor:
    """The caller in the project of their personal memories, which is created on first use."""
    if not caller.reaches_personal:
        raise Forbidden(
            "This token or request cannot reach personal memories.",
            advice="Use a person's own token, or one made with `--with-personal`, and no user_id.",
            code="no_personal_access",
        )
    project, _ = Project.with_personal.get_or_create(
        person=caller.user, defaults={"name": PERSONAL_NAME}
    )
    return _actor_in(caller, project, Role.OWNER)


def access_project_or_personal(caller: Caller, name_or_id: str) -> Actor:
    """Like `access_project`, but `@me` or its ID names the caller's personal project."""
    personal = caller.personal_project
    if name_or_id.lower() in (ME, personal and personal.public_id):
        return access_personal(caller)
    return access_project(caller, name_or_id)


def actor_for(caller: Caller, membership: Membership) -> Actor:
    return _actor_in(caller, membership.project, Role(membership.role))


def _actor_in(caller: Caller, project: Project, role: Role) -> Actor:
    return Actor(
        user=caller.user,
        token=caller.token,
        agent_name=caller.agent_name,
        session_key=caller.session_key,
        project=project,
        role=role,
        end_user=caller.bound_end_user,
    )


def for_end_user(actor: Actor, user_id: str | None) -> Actor:
    """The same actor, acting for the end user that a request names, if it names one."""
    if user_id is None:
        return actor
    check_user_id(user_id)
    actor.require_team("name an end user")
    if actor.end_user not in ("", user_id):
        raise Forbidden("This token or request is for another user_id.", code="wrong_end_user")
    return replace(actor, end_user=user_id, sees_all_end_users=False)


def across_end_users(actor: Actor) -> Actor:
    """The same actor, who sees every end user's memories unless it acts for one of them.

    It is for managing memories. What an agent is served is not affected.
    """
    return replace(actor, sees_all_end_users=not actor.end_user)
