"""A peer: kubernetes-asyncio's `Watch` reads pods, and publishes nothing.

Given a kubeconfig and a count, it prints its CPU seconds and the last revision that it saw.
"""

import sys
import time

import uvloop
from kubernetes_asyncio import client, config, watch


async def main(kubeconfig: str, count: int) -> None:
    async with await config.new_client_from_config(kubeconfig) as api, watch.Watch() as watching:
        pods = client.CoreV1Api(api).list_pod_for_all_namespaces
        began = time.process_time()
        async for notice in watching.stream(pods):
            count -= 1
            if not count:
                print(time.process_time() - began, notice["object"].metadata.resource_version)
                return


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1], int(sys.argv[2])))
