"""118 made-up tools of the services that developers connect. Their words overlap with the real tools' on purpose."""

from tests.harness import raw

SERVICES = {
    "tracker": ("the issue tracker", ["issue", "comment", "label", "milestone", "project"]),
    "forge": ("the code host", ["pull_request", "review", "release", "workflow_run", "commit_status"]),
    "chat": ("the team chat", ["message", "channel", "user"]),
    "drive": ("the cloud drive", ["document", "spreadsheet", "shared_folder"]),
    "cluster": ("the cluster", ["pod", "deployment", "config_map", "log_stream"]),
    "crm": ("the CRM", ["contact", "invoice", "deal", "ticket"]),
}
VERBS = {
    "list": ("List every {} in {}.", [], True),
    "get": ("Get the details of one {} from {} by its id.", ["id"], True),
    "search": ("Search for a {} in {} by text.", ["query"], True),
    "create": ("Create a new {} in {}.", ["title", "body"], False),
    "update": ("Change an existing {} in {}.", ["id", "body"], False),
}


def crowd():
    servers = {name: [] for name in SERVICES}
    wanted = [(name, noun, verb) for name, (_, nouns) in SERVICES.items() for noun in nouns for verb in VERBS]
    for name, noun, verb in wanted[:118]:
        text, required, reads = VERBS[verb]
        schema = {"type": "object", "properties": {key: {"type": "string"} for key in required}, "required": required}
        description = text.format(noun.replace("_", " "), SERVICES[name][0])
        tool = {"name": f"{verb}_{noun}", "description": description, "inputSchema": schema}
        servers[name].append(tool | {"annotations": {"readOnlyHint": reads}})
    return {name: raw(tools=tools) for name, tools in servers.items()}
