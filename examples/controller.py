import asyncio

import runwake


async def main() -> None:
    async for wakeup in runwake.wakeups(group="controller", window=2):
        states = {change.task_name or change.subject: change.state for change in wakeup.changes}
        print(wakeup.run_name, states, flush=True)


asyncio.run(main())
