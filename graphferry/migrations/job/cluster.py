"""The keys of a job's `cluster` section. It starts nothing: EMR runs and the service read it."""

from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field

from graphferry.migrations.job import cron
from graphferry.migrations.syntax.section import JobSection, Positive, Settings, is_comment

_TAGS = {
    "portfolio": "Portfolio",
    "product": "Product",
    "component_info": "ComponentInfo",
    "team": "Team",
    "brand": "Brand",
    "application": "Application",
    "costcenter": "CostCenter",
}


def _schedule(text: str) -> str:
    if text != "1":  # What a check puts for a variable that is not set.
        cron.check(text)
    return text


def _uncommented(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    return {key: value for key, value in given.items() if not is_comment(key)}


Properties = Annotated[Settings, BeforeValidator(_uncommented)]


class Cluster(JobSection):
    """The job's name, its schedule in the service, and the cluster that `--engine emr` starts."""

    IGNORED = frozenset({"env"})
    ALIASES: ClassVar[dict[str, str]] = {tag: key for key, tag in _TAGS.items()} | {
        "NodeCount": "nodecount",
        "Tags": "tags",
        "ec2_instance_profile": "ec2instanceprofile",
        "emr_instance_count": "nodecount",
        "emrservicerole": "emr_service_role",
        "instance_type": "master_instance_type",
        "subnet": "subnet_id",
        "terminate_cluster_after_execution": "terminateclusterafterexecution",
    }

    pipelinename: str = ""
    """Names the job in reports, in the service and on EMR."""
    awsenv: str = ""
    """Such as dev or prod. It is part of the job's full name."""
    cronexpression: Annotated[str, AfterValidator(_schedule)] = ""
    """When the service runs the job: five fields, in UTC."""
    terminateclusterafterexecution: bool | None = None
    """By default a cluster that the run started is ended, and one that it reused is not."""
    forcerestart: bool = False
    """End a live cluster of this name, and start another."""

    nodecount: Positive = 6
    """Machines, the primary node included."""
    master_instance_type: str = "m5.xlarge"
    slave_instance_type: str = "m5.xlarge"
    emr_release_version: str = "emr-7.13.0"
    subnet_id: str = ""
    ec2_key_name: str = ""
    ec2instanceprofile: str = "EMR_EC2_DefaultRole"
    emr_service_role: str = "EMR_DefaultRole"
    emr_security_configuration: str = ""
    master_security_group: str = ""
    slave_security_group: str = ""
    service_access_security_group: str = ""

    sparksubmitparams: str = ""
    """Flags of spark-submit that stand for a setting, such as --conf and --executor-memory."""
    spark_submit_arguments: tuple[str, ...] = ()
    """For a custom jar. EMR runs refuse it."""
    bootstrapactionstring: str = ""
    """Shell commands that each node runs as it starts."""
    bootstrap_action_file_path: str = ""
    """A script in S3 that each node runs as it starts."""
    bootstrap_action_arguments: tuple[str, ...] = ()
    core_site_properties: Properties = Field(default_factory=dict)
    hdfs_properties: Properties = Field(default_factory=dict)
    hive_properties: Properties = Field(default_factory=dict)
    spark_defaults_properties: Properties = Field(default_factory=dict)
    spark_env_properties: Properties = Field(default_factory=dict)
    spark_hive_properties: Properties = Field(default_factory=dict)
    spark_metrics_properties: Properties = Field(default_factory=dict)

    portfolio: str = ""
    product: str = ""
    component_info: str = ""
    team: str = ""
    brand: str = ""
    application: str = ""
    costcenter: str = ""
    tags: Properties = Field(default_factory=dict)
    """More tags for the cluster. They win over the keys that are tags."""

    @property
    def full_name(self) -> str:
        return f"{self.awsenv}-emr-{self.pipelinename}-pipeline"

    @property
    def all_tags(self) -> dict[str, str]:
        from_keys = {tag: value for key, tag in _TAGS.items() if (value := getattr(self, key))}
        return from_keys | self.tags
