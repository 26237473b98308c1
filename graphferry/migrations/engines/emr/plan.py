"""Works out what a job needs of EMR, and refuses what cannot work before a cluster starts."""

import os

from graph_core import exact_json
from graph_core.config import variables
from graph_core.errors import ConfigError
from graph_core.exact_json import JsonObject
from graphferry.migrations import platforms
from graphferry.migrations.engines.emr import settings, software
from graphferry.migrations.job import job_file
from graphferry.migrations.job.model import Job
from graphferry.migrations.reports import mail
from graphferry.migrations.syntax import placeholders
from graphferry.migrations.syntax.section import is_comment, last_key, leaves

_KEYS_NOT_SENT = ("cluster", "useremailaddress", "failureemailaddress")
_STORE_VARIABLES = (
    "SECRETS_MANAGER_PREFIX",
    "VAULT_ADDR",
    "VAULT_AWS_HEADER_VALUE",
    "VAULT_AWS_ROLE",
    "VAULT_ENVS",
    "VAULT_NAMESPACE",
    "VAULT_PATH_PREFIX",
)
_RENAMED = "GRAPHFERRY_JOB_"
_KEY_FILE_KEYS = ("jksfiles", "jksfilepath")


class Plan:
    """A job that EMR can run, with its cluster request, its software and its variables."""

    def __init__(self, document: JsonObject, name: str) -> None:
        document = job_file.with_input_file(document, name)
        job = job_file.check(document, name)
        assert job
        self.cluster = cluster = job.cluster
        if not (cluster.pipelinename and cluster.awsenv):
            raise ConfigError("--engine emr needs pipelinename and awsenv in the job's cluster.")
        placeholders.refuse_inline(
            [document.get(key) for key in _KEYS_NOT_SENT],
            f"Inline expressions are filled in on EMR, too late for {', '.join(_KEYS_NOT_SENT)}.",
        )
        _refuse_local_files(job)
        self._platforms = {config.platform for each in job.migrations for config in each.configs}
        for platform in self._platforms:
            if not platforms.is_ours(platforms.registered()[platform]):
                raise ConfigError(
                    f"EMR installs only graphferry's own platforms, and {platform} is not one. "
                    "Run the job here, or on a Spark cluster whose workers have it."
                )
        if "email" in self._platforms and placeholders.is_restricted():
            raise ConfigError("email cannot run on EMR, since the service keeps its mail login.")
        has_hive = "hive" in self._platforms
        self.request = settings.request(cluster, has_hive=has_hive)
        self.spark_settings = settings.for_spark(cluster, has_hive=has_hive)
        self._whole = document
        self._document = {key: document[key] for key in document if key not in _KEYS_NOT_SENT}

    def check_variables(self) -> None:
        """Raises unless every variable is set, also in `cluster`, where a check put stand-ins."""
        placeholders.fill_variables(self._whole)

    def installer(self) -> str:
        extras = {"aws", "spark", "vault"} | set(map(platforms.extra_of, self._platforms))
        return software.installer(extras, sorted(_key_files(self._document)))

    def job_text(self) -> str:
        """Gives the job to send. Its variables are renamed, so that HOME, say, affects only it."""
        text = exact_json.encode(self._document).decode()
        return variables.PATTERN.sub(lambda it: f"${{{_RENAMED}{it[1]}}}" if it[1] else it[0], text)

    def environment(self) -> dict[str, str]:
        """Gives the variables to send. The cluster logs in to Vault with its own AWS identity."""
        names, used = list(_STORE_VARIABLES), job_file.variables(self._document)
        if "email" in self._platforms:
            names += [mail.URL_VARIABLE, mail.SENDER_VARIABLE]
        if os.environ.get("VAULT_AWS_ROLE"):
            names.append("VAULT_AUTH_PATH")
        return (
            {"VAULT_AWS_ROLE": self.cluster.ec2instanceprofile.rpartition("/")[2]}
            | {name: os.environ[name] for name in names if os.environ.get(name)}
            | {_RENAMED + name: placeholders.variable(name) for name in used}
        )


def _refuse_local_files(job: Job) -> None:
    for migration in job.migrations:
        if migration.sql and migration.sql.inputfile and migration.sql.inputfile.path:
            raise ConfigError("EMR cannot read sql.inputfile.path here. Use s3path or query.")
        for config in migration.configs:
            if config.platform in ("filesystem", "sqlite") or getattr(config, "is_file", False):
                raise ConfigError(
                    f"On EMR, {config} would be on each node's own disk, which is lost with the "
                    "cluster. Use s3, or run the job here."
                )


def _key_files(document: JsonObject) -> set[str]:
    """Gives the key stores to download. DataPull's jobs expect them in /mnt/bootstrapfiles."""
    return {
        placeholders.fill_variables(str(file))
        for path, file in leaves(document["migrations"])
        if file and last_key(path) in _KEY_FILE_KEYS and not any(map(is_comment, path))
    }
