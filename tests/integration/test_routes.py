"""Forty routes in one notifier: each gets its own news once, whatever happens to the others."""

import asyncio
import json
import time
from collections import Counter
from contextlib import ExitStack

from runwake.local.services import runwake_command
from runwake_runtime.kafka.groups import committed_offsets
from runwake_schemas import decode_event
from tests.support.log import Log
from tests.support.plots import Plot, ended, oom, running
from tests.support.recorded_log import caught_up, publish
from tests.support.services import Pipeline
from tests.support.waiting import eventually, eventually_async
from tests.support.webhook import Receiver, program

TEAMS = [f"t{n}" for n in range(38)]
STORM = 500


def failed_job(plot, name, team, owner=None, container=None, **status):
    run = plot.add("Job", name, owner, {"team": team})
    pod = plot.pod(run, f"{name}-p", running("a"))
    plot.report(pod, plot.now + 1, "Failed", container or oom("a", plot.now + 1), **status)
    plot.conclude(run, plot.now, reason="BackoffLimitExceeded")
    return run


def restore(plot, run):
    plot.now += 30
    plot.add("Job", run["metadata"]["name"], labels=run["metadata"]["labels"], status=run["status"])


async def test_each_live_route_gets_exactly_its_own_news(stack, tmp_path):
    """Run with -s to see the latency."""
    plot, sent = Plot(), 0

    def send():
        nonlocal sent
        records = plot.records()
        publish(kafka, map(decode_event, records[sent:]))
        sent = len(records)

    def heard():
        return {team: [p.json["data"]["run_name"] for p in hooks[team].posts] for team in TEAMS}

    async def all_have_joined():
        groups = [kafka.name(f"changes.notify.{name}") for name in hooks]
        marks = [committed_offsets(kafka, each, kafka.changes_topic, range(6)) for each in groups]
        return all(len(each) == 6 for each in await asyncio.gather(*marks))

    with Pipeline(stack, start=False) as site, ExitStack() as servers:
        hooks = {name: servers.enter_context(Receiver()) for name in (*TEAMS, "dead", "storm")}
        hooks["dead"].answer = lambda body: (503, {})
        routes = {
            name: {"name": name, "url": hook.url, "match": {"label": f"team={name}"}}
            for name, hook in hooks.items()
        }
        routes["dead"]["match"], routes["storm"]["format"] = {"state": "failed"}, "slack"
        (tmp_path / "routes.yaml").write_text(json.dumps({"routes": list(routes.values())}))
        notifier = runwake_command("notify", "--routes", tmp_path / "routes.yaml"), site.env
        kafka = Log(site).kafka
        site.processor.start()
        failed_job(plot, "from-before-the-notifier", "t0")
        send()
        caught_up(site)
        eventually(lambda: Log(site).records("changes"))

        with program(*notifier, tmp_path / "log") as first:
            await eventually_async(all_have_joined)
            runs = [failed_job(plot, f"a-{team}", team) for team in TEAMS]
            parent = plot.add("JobSet", "set", labels={"team": "t0"})
            failed_job(plot, "nested", "t0", parent)
            plot.conclude(parent, plot.now)
            send()
            began, expected = time.monotonic(), {team: [f"a-{team}"] for team in TEAMS}
            expected["t0"] = sorted(["a-t0", "set"])
            eventually(lambda: {team: sorted(names) for team, names in heard().items()} == expected)
            print(f"All live routes had their news after {time.monotonic() - began:.1f} s.")
            eventually(lambda: hooks["dead"].posts)
            causes = {post.json["data"]["cause"]["reason"] for post in hooks["t0"].posts}
            assert causes == {"out_of_memory"}

            for run in runs:
                plot.delete(run, plot.now + 1)
            restore(plot, runs[1])
            for n in range(STORM):
                failed_job(plot, f"s{n}", "storm", None, ended("a", 137, 9), reason="NodeLost")
            send()

            def told_of_storm():
                heads = [post.json["text"].split()[1] for post in hooks["storm"].posts]
                return sum(1 if head == "Run" else int(head) for head in heads)

            eventually(lambda: told_of_storm() == STORM)
            assert len(hooks["storm"].posts) <= 13
            assert any("on node n1)" in post.json["text"] for post in hooks["storm"].posts)
            first.terminate()
            assert first.wait(30) == 0

        for team in TEAMS:
            failed_job(plot, f"b-{team}", team)
            expected[team] += [f"b-{team}"]
        send()
        with program(*notifier, tmp_path / "log"):
            eventually(lambda: all(f"b-{team}" in names for team, names in heard().items()))
        assert {t: Counter(names) for t, names in heard().items()} == {
            team: Counter(names) for team, names in expected.items()
        }
        assert told_of_storm() == STORM
        assert not hooks["dead"].accepted()
