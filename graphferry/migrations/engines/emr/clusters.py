"""Finds and ends the live EMR clusters of a pipeline."""

from typing import Any

from graphferry.migrations.credentials import aws

SOFTWARE_TAG = "graphferry:software"
LIVE = ["STARTING", "BOOTSTRAPPING", "RUNNING", "WAITING"]


def live(name: str) -> list[dict[str, Any]]:
    emr = aws.client("emr")
    with aws.explaining_errors("EMR"):
        pages = emr.get_paginator("list_clusters").paginate(ClusterStates=LIVE)
        ids = [it["Id"] for it in pages.search("Clusters[]") if it["Name"].lower() == name.lower()]
        return [emr.describe_cluster(ClusterId=each)["Cluster"] for each in ids]


def fingerprint(cluster: dict[str, Any]) -> str | None:
    """Gives the fingerprint of the cluster's software, or None if graphferry did not start it."""
    return {tag["Key"]: tag["Value"] for tag in cluster.get("Tags", ())}.get(SOFTWARE_TAG)


def end(name: str) -> list[str]:
    """Ends the clusters of this name that graphferry started, and gives their ids."""
    if ours := [cluster["Id"] for cluster in live(name) if fingerprint(cluster)]:
        with aws.explaining_errors("EMR"):
            aws.client("emr").terminate_job_flows(JobFlowIds=ours)
    return ours
