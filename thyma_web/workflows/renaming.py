"""Renaming an agent, with the log of what it read."""

from django.db import transaction

from agents import writes
from agents.access import access_agent
from agents.models import Agent
from memories.serving import attach_early_reads
from projects.access import Actor


@transaction.atomic
def rename_agent(actor: Actor, name: str, new_name: str) -> Agent:
    actor.require_person("rename an agent")
    attach_early_reads(access_agent(actor, name))
    return writes.rename_agent(actor, name, new_name)
