"""Drives a worker with kafka-connect-py. Arguments: its URL, its token and its topic."""

import sys
import time

from kafka_connect import KafkaConnect  # type: ignore[import-untyped]
from requests import HTTPError


def await_state(client: KafkaConnect, state: str) -> None:
    deadline = time.monotonic() + 60
    while client.list_connectors(state=state) != ["c"]:
        assert time.monotonic() < deadline, client.get_connector_status("c")
        time.sleep(0.05)


def refusal(client: KafkaConnect, method: str, *args: object) -> int:
    try:
        getattr(client, method)(*args)
    except HTTPError as error:
        assert error.response is not None
        return int(error.response.status_code)
    raise AssertionError(f"{method} was not refused")


def main(url: str, token: str, topic: str) -> None:
    assert refusal(KafkaConnect(url), "list_connectors") == 401
    client = KafkaConnect(url, auth=f"anyone:{token}")
    await_state(client, "running")

    assert client.get_cluster_info()["kafka_cluster_id"]
    assert client.list_connectors(expand="info")["c"]["info"] == client.get_connector(
        "c"
    )
    assert client.get_connector_config("c")["topics"] == topic
    assert client.list_connector_topics("c") == {"c": {"topics": [topic]}}
    assert [task["id"]["task"] for task in client.list_connector_tasks("c")] == [0]
    assert client.get_connector_task_status("c", 0)["state"] == "RUNNING"
    assert "http" in [plugin["class"] for plugin in client.list_connector_plugins()]

    client.pause_all_connectors()
    await_state(client, "paused")
    client.stop_connector("c")
    await_state(client, "stopped")
    client.resume_connector("c")
    await_state(client, "running")
    assert client.restart_connector("c") is None
    assert (
        client.restart_connector("c", include_tasks=True)["connector"]["state"]
        == "RESTARTING"
    )
    client.restart_connector_task("c", 0)
    await_state(client, "running")

    assert refusal(client, "get_connector", "missing") == 404
    assert refusal(client, "update_connector", "c", {}) == 405
    assert refusal(client, "delete_connector", "c") == 405


if __name__ == "__main__":
    main(*sys.argv[1:])
