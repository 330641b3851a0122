"""A made-up kind with a real schema, and a mapping that fits it."""

from runwake.local import custom_resource_definition

MAPPING = """\
engine: backup
resource:
  apiVersion: example.com/v1
  kind: Backup
  plural: backups
phase: status.phase
states:
  Done: succeeded
  Full: {state: failed, reason: disk_full}
message: status.message
startedAt: status.since
pods:
  task: metadata.labels.volume
"""
TEXT = {"type": "string"}


def fields(**properties):
    return {"type": "object", "properties": properties}


def definition(group="example.com", schema=True):
    made = custom_resource_definition(f"{group}/v1", "Backup", "backups")
    if schema:
        status = fields(
            phase=TEXT | {"enum": ["Done", "Full"]},
            message=TEXT,
            since=TEXT,
            conditions={"type": "array", "items": fields(type=TEXT, time=TEXT)},
        )
        root = fields(spec=fields(volume=TEXT), status=status)
        made["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": root}
    return made


def backup(name, group="example.com", **status):
    made = {"apiVersion": f"{group}/v1", "kind": "Backup", "metadata": {"name": name}}
    return made | ({"status": status} if status else {})
