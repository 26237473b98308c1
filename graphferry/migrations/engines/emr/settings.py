"""Turns a job's `cluster` section into EMR's request and Spark's settings."""

import shlex
from collections.abc import Iterator
from typing import Any

from graph_core import secrets
from graph_core.errors import ConfigError
from graphferry.migrations.credentials.find_literals import is_secret_key
from graphferry.migrations.job.cluster import Cluster

IDLE_SECONDS, KEPT_IDLE_SECONDS = 15 * 60, 2 * 24 * 3600
_CLASSIFICATIONS = {
    "core_site_properties": "core-site",
    "hdfs_properties": "hdfs-site",
    "hive_properties": "hive-site",
}
_FLAGS = {
    "--driver-memory": "spark.driver.memory",
    "--executor-cores": "spark.executor.cores",
    "--executor-memory": "spark.executor.memory",
    "--jars": "spark.jars",
    "--num-executors": "spark.executor.instances",
    "--packages": "spark.jars.packages",
    "--queue": "spark.yarn.queue",
}


def request(cluster: Cluster, *, has_hive: bool) -> dict[str, Any]:
    """Gives the arguments of RunJobFlow, except those that refer to the staging folder."""
    if not cluster.emr_release_version.startswith("emr-7."):
        raise ConfigError(
            "cluster: emr_release_version must be a 7.x release, such as emr-7.13.0, "
            "for Python 3.11 and Java 17."
        )
    _refuse_secrets(cluster)
    machines = {
        "InstanceCount": cluster.nodecount,
        "MasterInstanceType": cluster.master_instance_type,
        "SlaveInstanceType": cluster.nodecount > 1 and cluster.slave_instance_type,
        "Ec2KeyName": cluster.ec2_key_name,
        "Ec2SubnetId": cluster.subnet_id,
        "EmrManagedMasterSecurityGroup": cluster.master_security_group,
        "EmrManagedSlaveSecurityGroup": cluster.slave_security_group,
        "ServiceAccessSecurityGroup": cluster.service_access_security_group,
        "KeepJobFlowAliveWhenNoSteps": True,
    }
    is_kept = cluster.terminateclusterafterexecution is False
    applications = ["Hadoop", "Hive"] if has_hive or cluster.hive_properties else ["Hadoop"]
    asked = {
        "Name": cluster.full_name,
        "ReleaseLabel": cluster.emr_release_version,
        "Applications": [{"Name": name} for name in applications],
        "Instances": {key: value for key, value in machines.items() if value},
        "JobFlowRole": cluster.ec2instanceprofile,
        "ServiceRole": cluster.emr_service_role,
        "SecurityConfiguration": cluster.emr_security_configuration,
        "AutoTerminationPolicy": {"IdleTimeout": KEPT_IDLE_SECONDS if is_kept else IDLE_SECONDS},
        "Configurations": [
            {"Classification": name, "Properties": properties}
            for key, name in _CLASSIFICATIONS.items()
            if (properties := getattr(cluster, key))
        ],
    }
    return {key: value for key, value in asked.items() if value}


def for_spark(cluster: Cluster, *, has_hive: bool) -> dict[str, str]:
    """Gives the settings of our own Spark. EMR's classifications would only set up EMR's."""
    if cluster.spark_submit_arguments:
        raise ConfigError(
            "cluster: spark_submit_arguments are for a jar, and no jar runs the job. Remove them."
        )
    hive = {
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.hive.metastore.uris": "thrift://localhost:9083",
    }
    return (
        (hive if has_hive else {})
        | {f"spark.hadoop.{k}": v for k, v in cluster.spark_hive_properties.items() if v}
        | {f"spark.metrics.conf.{k}": v for k, v in cluster.spark_metrics_properties.items()}
        | {f"spark.executorEnv.{k}": v for k, v in cluster.spark_env_properties.items()}
        | cluster.spark_defaults_properties
        | dict(_submitted(cluster.sparksubmitparams))
    )


def _submitted(text: str) -> Iterator[tuple[str, str]]:
    try:
        words = iter(shlex.split(text))
    except ValueError:
        raise ConfigError("cluster: sparksubmitparams has a quote that is not closed.") from None
    for word in words:
        flag, _, value = word.partition("=")
        if flag != "--conf" and flag not in _FLAGS:
            raise ConfigError(
                f"cluster: sparksubmitparams cannot have {flag}, since no jar runs the job. "
                f"It takes --conf, {', '.join(_FLAGS)}."
            )
        key, value = _FLAGS.get(flag), value or next(words, "")
        if not key:
            key, _, value = value.partition("=")
        if not (key and value):
            raise ConfigError(f"cluster: in sparksubmitparams, {flag} lacks a value.")
        yield key, value


def _refuse_secrets(cluster: Cluster) -> None:
    """Refuses a secret in what EMR shows to all who may describe the cluster, even once ended."""
    shown = {key: getattr(cluster, key) for key in _CLASSIFICATIONS} | {"tags": cluster.all_tags}
    shown["bootstrap_action_arguments"] = dict(enumerate(cluster.bootstrap_action_arguments, 1))
    shown["bootstrapactionstring"] = {"its text": cluster.bootstrapactionstring}
    for key, values in shown.items():
        for name, value in values.items():
            if (value and is_secret_key(str(name))) or secrets.scrub(value) != value:
                raise ConfigError(
                    f"cluster: {key}: {name} holds a secret, which AWS would keep in the clear. "
                    "In a property, write EMR.secret@NAME with the ARN of a secret. "
                    "A bootstrap action can fetch its own."
                )
