import subprocess
import sys

from graphferry import worker

WITH_A_NOISY_DRIVER = """
import logging, graphferry
from graphferry import worker
driver = logging.getLogger("driver")
driver.addHandler(logging.NullHandler())

def migrate(**_):
    driver.warning("Cannot log in with hunter22.")
    logging.getLogger("graphferry.migrations").info("Trying again.")
    raise graphferry.GraphferryError("It broke.")

graphferry.migrate = migrate
raise SystemExit(worker.main())
"""


def test_the_log_has_our_own_lines_and_none_that_a_driver_keeps_to_itself():
    command = [sys.executable, "-c", WITH_A_NOISY_DRIVER]
    done = subprocess.run(command, input=worker.request("migrate", {}, {}), capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"Trying again.\nError: It broke.\n")
