import asyncio

import runwake


async def main() -> None:
    async for change in runwake.changes(group="outcomes"):
        if change.subject == "run" and change.final and change.state != change.previous:
            print(change.id, change.namespace, change.run_name, change.state, flush=True)


asyncio.run(main())
