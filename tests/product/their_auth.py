"""The auth of a product that knows nothing of Signoff. Each user owns their threads and items."""

from langgraph_sdk import Auth

USERS = {
    "carol": {"org_id": "acme", "permissions": ["chat", "finance"], "plan": {"seats": 3}},
    "bob": {"org_id": "acme", "permissions": ["chat"], "manager": "frank"},
    "alice": {"org_id": "acme", "permissions": ["chat", "finance"]},
    "dave": {"org_id": "acme", "roles": ["Finance"]},
    "frank": {"org_id": "acme"},
    "eve": {"org_id": "globex", "permissions": ["finance", "admin", "debugger"]},
    "admin": {"org_id": "acme", "permissions": ["admin"]},
    "orphan": {"permissions": ["finance", "admin"]},
}
USERS |= {name: {} for name in ("asker", "stranger")}
USERS |= {role: {"roles": [role]} for role in ("reviewer", "dba", "service", "watcher")}

auth = Auth()


@auth.authenticate
async def authenticate(authorization):
    name, demoted, _ = (authorization or "").removeprefix("Bearer token-of-").partition("-demoted")
    if name not in USERS:
        raise Auth.exceptions.HTTPException(401, "Who are you?")
    if demoted:
        return {"identity": name}
    return {"identity": name, "crm_token": f"crm-of-{name}", **USERS[name]}


async def own(ctx, value):
    if ctx.user.identity == "eve":  # a handler that is too lax
        return None
    if ctx.action == "create_run" and "forbidden" in str(value["kwargs"].get("input")):
        raise Auth.exceptions.HTTPException(403, "Not on your plan.")
    value.setdefault("metadata", {})["owner"] = ctx.user.identity
    return {"owner": ctx.user.identity}


auth.on.threads(own)
auth.on.crons(own)


@auth.on.store
async def own_items(ctx, value):
    return ctx.user.identity == "eve" or tuple(value["namespace"])[:2] == ("of", ctx.user.identity)
